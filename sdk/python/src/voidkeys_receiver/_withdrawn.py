"""The exceptions of a "keptLater": each withdraws one snapshot, or one actor's entries from an index on."""

import re
from dataclasses import dataclass, field
from hashlib import sha256

from ._receipt import whole_number


@dataclass(frozen=True)
class Withdrawn:
    digests: set[str] = field(default_factory=set)
    actors: list[tuple[str, int]] = field(default_factory=list)  # each with the first index that is withdrawn

    def has_snapshot(self, snapshot: bytes) -> bool:
        return sha256(snapshot).hexdigest() in self.digests

    def has_entry(self, actor: object, index: int) -> bool:
        return any(actor == withdrawn and index >= start for withdrawn, start in self.actors)


def read_exceptions(listed: object) -> Withdrawn | None:
    """Return None unless this is a list of exactly the two kinds."""
    if not isinstance(listed, list) or not all(isinstance(item, dict) for item in listed):
        return None
    withdrawn = Withdrawn()
    for item in listed:
        digest, actor, start = item.get("sha256"), item.get("actor"), whole_number(item.get("from"))
        if len(item) == 1 and isinstance(digest, str) and re.fullmatch(r"[0-9a-f]{64}", digest):
            withdrawn.digests.add(digest)
        elif len(item) == 2 and isinstance(actor, str) and actor and start is not None:
            withdrawn.actors.append((actor, start))
        else:
            return None
    return withdrawn

import contextlib
import json
import math
import re
from dataclasses import dataclass
from datetime import datetime
from email.message import Message
from typing import Any

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from ._fetch import Fetcher
from ._publickey import from_spki
from ._receipt import Tree, decode_hash, whole_number
from ._withdrawn import Withdrawn, read_exceptions

_MAX_BYTES = 4 << 20
_DEFAULT_MAX_AGE = 3600
_LONGEST_MAX_AGE = 86400
_WINDOW_SLACK = 5  # seconds by which replicas may lag a rotation


@dataclass(frozen=True)
class ListedKey:
    key: Ed25519PublicKey
    valid_from: float
    valid_until: float

    def covers(self, at: int | None) -> bool:
        return at is None or self.valid_from - _WINDOW_SLACK <= at < self.valid_until + _WINDOW_SLACK


@dataclass(frozen=True)
class KeptKey:
    key: Ed25519PublicKey
    trees: list[Tree]  # one or two; receipts are fetched for the first
    withdrawn: Withdrawn


@dataclass(frozen=True)
class KeyList:
    keys: dict[str, ListedKey]
    revoked: dict[str, KeptKey | None]  # None if nothing is kept


def parse_key_list(source: object) -> KeyList:
    """Read JSON, or what it parses to, or raise ValueError.

    Entries that cannot be read are skipped, so that a new algorithm breaks no receiver.
    """
    if isinstance(source, (str, bytes, bytearray)):
        try:
            # A number too long for an int must not make the list, and so a revocation, unreadable.
            source = json.loads(source.removeprefix("\ufeff") if isinstance(source, str) else source, parse_int=float)
        except (ValueError, RecursionError):
            raise ValueError("it is not JSON") from None
    if not isinstance(source, dict) or not isinstance(source.get("keys"), list):
        raise ValueError('it has no "keys" array')
    if any(map(_is_jwk, source["keys"])):
        raise ValueError("it is a JWKS, not the key list at /api/keys")

    keys = {}
    for entry in _entries(source["keys"]):
        with contextlib.suppress(KeyError, TypeError, ValueError):
            if entry["algorithm"] == "ed25519" and (key := from_spki(entry["publicKey"])):
                until = math.inf if entry.get("validUntil") is None else _seconds(entry["validUntil"])
                keys[entry["keyId"]] = ListedKey(key, _seconds(entry["validFrom"]), until)
    return KeyList(keys, {entry["keyId"]: _kept_key(entry) for entry in _entries(source.get("revoked"))})


def _kept_key(entry: dict[str, Any]) -> KeptKey | None:
    """A "kept" or a "keptLater" that cannot be read keeps nothing."""
    spki = entry.get("publicKey")
    if entry.get("algorithm") != "ed25519" or not isinstance(spki, str):
        return None
    key = from_spki(spki)
    later, withdrawn = _kept_later(entry.get("keptLater"))
    trees = [tree for tree in (later, _tree(entry.get("kept"))) if tree]
    return KeptKey(key, trees, withdrawn) if key and trees else None


def _kept_later(value: object) -> tuple[Tree | None, Withdrawn]:
    """Accept all of it or none, since what is not known may withdraw something."""
    if isinstance(value, dict) and value.keys() == {"size", "root", "except"}:
        tree, withdrawn = _tree(value), read_exceptions(value["except"])
        if tree and withdrawn:
            return tree, withdrawn
    return None, Withdrawn()


def _tree(value: object) -> Tree | None:
    if not isinstance(value, dict):
        return None
    size, root = whole_number(value.get("size")), decode_hash(value.get("root"))
    return Tree(size, root) if size and root else None


def _is_jwk(entry: object) -> bool:
    return isinstance(entry, dict) and entry.get("kty") is not None and not isinstance(entry.get("keyId"), str)


def _entries(value: object) -> list[dict[str, Any]]:
    if not isinstance(value, list):
        return []
    return [entry for entry in value if isinstance(entry, dict) and isinstance(entry.get("keyId"), str)]


def _seconds(text: str) -> float:
    return datetime.strptime(re.sub(r"\.[0-9]+", "", text), "%Y-%m-%dT%H:%M:%S%z").timestamp()


def fetch_key_list(fetcher: Fetcher, url: str, *, bypass_caches: bool) -> tuple[KeyList, int]:
    """Return the list, and the seconds for which it is fresh."""
    headers = {"Accept": "application/json"}
    if bypass_caches:
        headers["Cache-Control"] = "no-cache"
    reply = fetcher.fetch(url, headers, _MAX_BYTES)
    if reply.status != 200:
        raise ValueError(f"the reply has status {reply.status}")
    return parse_key_list(reply.body), _freshness(reply.headers)


def _freshness(headers: Message) -> int:
    max_age = re.search(r'(?i)(?:^|[\s,])max-age="?([0-9]{1,18})', ",".join(headers.get_all("Cache-Control", [])))
    age = re.fullmatch(r"[0-9]{1,12}", headers.get("Age", ""))
    left = (int(max_age[1]) if max_age else _DEFAULT_MAX_AGE) - (int(age[0]) if age else 0)
    return max(0, min(left, _LONGEST_MAX_AGE))

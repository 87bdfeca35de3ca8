"""A receipt is a c2sp.org/tlog-proof@v1 file: a claim that an entry is in a ledger's tree."""

import re
from dataclasses import dataclass
from hashlib import sha256

from ._input import from_base64, parse_object

RECEIPT_HEADER = "c2sp.org/tlog-proof@v1"
MAX_RECEIPT_BYTES = 256 << 10  # room for the largest entry and 16 post-quantum signatures
MAX_TREE_SIZE = 2**53 - 1  # the largest whole number that every JSON parser reads exactly

_SPACE = " \t\r\n"


class UnprovedError(Exception):
    """Says why no receipt proves a signature."""


@dataclass(frozen=True)
class Tree:
    """The first entries of a ledger, by their RFC 6962 root hash."""

    size: int
    root: bytes


@dataclass(frozen=True)
class Receipt:
    entry: bytes
    index: int
    hashes: list[bytes]
    tree: Tree

    def require_tree(self, trusted: list[Tree]) -> None:
        if self.tree not in trusted:
            raise UnprovedError(f"the receipt is for another tree, of {self.tree.size} entries")

    def prove(self, trusted: list[Tree], snapshot: bytes, signature: bytes) -> dict[str, object]:
        """Return the entry, and raise unless a trusted tree records this signature of this snapshot.

        The key's id is not compared, because one key may be listed under several.
        """
        self.require_tree(trusted)
        if self._compute_root() != self.tree.root:
            raise UnprovedError("the receipt's entry, index and hashes do not lead to its root")
        entry = parse_object(self.entry)
        if entry.get("type") != "snapshot":
            raise UnprovedError("the receipt's entry does not record a snapshot")
        if entry.get("sha256") != sha256(snapshot).hexdigest():
            raise UnprovedError("the receipt is for another snapshot")
        if from_base64(entry.get("sig")) != signature:
            raise UnprovedError("the receipt is for another signature")
        return entry

    def _compute_root(self) -> bytes:
        """Climb from the leaf, one level of the tree at a time."""
        if self.index >= self.tree.size:
            raise UnprovedError("the receipt's index is beyond its tree")
        siblings = list(self.hashes)
        digest = sha256(b"\0" + self.entry).digest()
        node, last = self.index, self.tree.size - 1
        while last > 0:
            # The last node of a level may have no sibling, and then moves up as it is.
            if node != last or node % 2 == 1:
                if not siblings:
                    raise UnprovedError("the receipt has too few hashes")
                sibling = siblings.pop(0)
                pair = sibling + digest if node % 2 == 1 else digest + sibling
                digest = sha256(b"\1" + pair).digest()
            node, last = node // 2, last // 2
        if siblings:
            raise UnprovedError("the receipt has too many hashes")
        return digest


def parse_receipt(data: bytes) -> Receipt:
    """Verify nothing. A byte order mark, CRLF and white space around the text or its lines make no difference."""
    if len(data) > MAX_RECEIPT_BYTES:
        raise UnprovedError("the receipt is over 256 KiB")
    text = data.decode("utf-8-sig", errors="replace").strip(_SPACE)
    lines = [line.strip(_SPACE) for line in text.split("\n")]
    blank = lines.index("") if "" in lines else len(lines)
    header, extra_line, index_line = _first_three(lines[:blank])
    origin, size_line, root_line = _first_three(lines[blank + 1 :])

    if header != RECEIPT_HEADER:
        raise UnprovedError(
            f"the receipt does not begin with the line {RECEIPT_HEADER}; it must be UTF-8, with LF or CRLF line endings"
        )
    entry = from_base64(_after("extra ", extra_line))
    if entry is None:
        raise UnprovedError('the receipt has no entry: its second line must be "extra" and padded base64, not wrapped')
    index = _decode_number(_after("index ", index_line))
    if index is None:
        raise UnprovedError(
            'the receipt has no index: its third line must be "index" and a number, with no line wrapped'
        )
    hashes = []
    for number, line in enumerate(lines[3:blank], start=1):
        digest = decode_hash(line)
        if digest is None:
            raise UnprovedError(f"the receipt's hash {number} is not 32 bytes in padded base64")
        hashes.append(digest)
    size, root = _decode_number(size_line), decode_hash(root_line)
    if not origin or size is None or root is None:
        raise UnprovedError(
            "the receipt has no checkpoint: a name, a size and a base64 root must follow one blank line"
        )
    return Receipt(entry, index, hashes, Tree(size, root))


def _first_three(lines: list[str]) -> list[str]:
    return [*lines, "", "", ""][:3]


def _after(prefix: str, line: str) -> str | None:
    return line.removeprefix(prefix) if line.startswith(prefix) else None


def _decode_number(text: str | None) -> int | None:
    if text is None or not re.fullmatch(r"0|[1-9][0-9]{0,15}", text) or int(text) > MAX_TREE_SIZE:
        return None
    return int(text)


def whole_number(value: object) -> int | None:
    """Read a size or an index from JSON, which may have given a float."""
    if isinstance(value, bool) or not isinstance(value, (int, float)):
        return None
    return int(value) if 0 <= value <= MAX_TREE_SIZE and value == int(value) else None


def decode_hash(text: object) -> bytes | None:
    digest = from_base64(text)
    return digest if digest is not None and len(digest) == 32 else None

"""A revoked key's signatures still count if they are recorded in a tree that the key list keeps, and not withdrawn."""

import base64
from dataclasses import dataclass
from urllib.parse import urljoin

from ._errors import VerificationError, quote
from ._fetch import Fetcher
from ._input import parse_object
from ._keylist import KeptKey
from ._receipt import MAX_RECEIPT_BYTES, RECEIPT_HEADER, Receipt, UnprovedError, parse_receipt

_ACTOR_WITHDRAWN = "the sender has withdrawn this signature, with others by the same caller"


@dataclass(frozen=True)
class Kept:
    """What is kept of a key, and where its receipts are fetched."""

    key_id: str
    listed: KeptKey
    list_url: str | None  # None for a saved list
    fetcher: Fetcher

    def prove(self, snapshot: bytes, signature: bytes, given: bytes) -> None:
        """Prove that a valid signature stands.

        The receipt's origin and signatures are ignored, since whoever stole the key may have the ledger's key too.
        """
        prefix = f"the key {quote(self.key_id)} is revoked, and"
        try:
            self._require_standing(snapshot, signature, given)
        except UnprovedError as error:
            raise VerificationError("revoked_key", f"{prefix} {error}") from None
        except Exception as error:
            message = f"{prefix} the receipt cannot be fetched: {quote(str(error))}"
            raise VerificationError("keys_unavailable", message) from error

    def _require_standing(self, snapshot: bytes, signature: bytes, given: bytes) -> None:
        """Try the caller's receipt, and fetch one if that is for another tree or its entry is withdrawn."""
        if self.listed.withdrawn.has_snapshot(snapshot):
            raise UnprovedError("the sender has withdrawn this snapshot")
        try:
            receipt = self._read_given(given)
        except UnprovedError as error:
            unfit = str(error)
        else:
            if self._stands(receipt, snapshot, signature):
                return
            unfit = _ACTOR_WITHDRAWN  # Another caller may have signed the same bytes, in an entry that stands.

        size = self.listed.trees[0].size
        if self.list_url is None:
            message = f"{unfit}; a saved key list cannot fetch the receipt for the {size} entries that are kept"
            raise UnprovedError(message)
        name = base64.urlsafe_b64encode(signature).decode().rstrip("=")
        fetched = _fetch_receipt(self.fetcher, urljoin(self.list_url, f"receipts/{name}?size={size}"))
        if not self._stands(parse_receipt(fetched), snapshot, signature):
            raise UnprovedError(_ACTOR_WITHDRAWN)

    def _read_given(self, given: bytes) -> Receipt:
        if not given:
            raise UnprovedError("no receipt was given")
        receipt = parse_receipt(given)
        receipt.require_tree(self.listed.trees)
        return receipt

    def _stands(self, receipt: Receipt, snapshot: bytes, signature: bytes) -> bool:
        entry = receipt.prove(self.listed.trees, snapshot, signature)
        return not self.listed.withdrawn.has_entry(entry.get("actor"), receipt.index)


def _fetch_receipt(fetcher: Fetcher, url: str) -> bytes:
    reply = fetcher.fetch(url, {"Accept": "text/plain"}, MAX_RECEIPT_BYTES)
    # Any other 404, like a page that is no receipt, may be a proxy's and says nothing of the signature.
    if reply.status == 404 and parse_object(reply.body).get("code") == "not_recorded":
        raise UnprovedError("this signature is not among those that are kept")
    if reply.status != 200:
        raise ValueError(f"the reply has status {reply.status}")
    if RECEIPT_HEADER.encode() not in reply.body:
        raise ValueError("the reply is not a receipt")
    return reply.body

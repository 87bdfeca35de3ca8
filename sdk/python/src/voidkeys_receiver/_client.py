import base64
import json
import secrets
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from urllib.parse import urlencode
from urllib.request import OpenerDirector

from ._connection import Connection, Token
from ._errors import ClientError
from ._events import SnapshotSignature
from ._input import RawBytes, from_base64, parse_object
from ._receipt import parse_receipt

_BYTES = "application/octet-stream"
_JSON = "application/json"


@dataclass(frozen=True)
class Recorded:
    """A signature, and the receipt which proves that the ledger holds it."""

    signature: SnapshotSignature
    receipt: str


@dataclass(frozen=True)
class Published:
    """An event that the service has stored.

    `duplicate` means that it had the event already, perhaps from an attempt whose reply was lost.
    `deliveries` counts those that the last attempt made, and `reason` says why there were none.
    `snapshot_signature` is the signature of the event's snapshot, or None if it has none.
    `added_tenant_ids` are those that this call added to an event which the service had already.
    `unmatched_tenant_ids` are those of the event's list, or of the added, that got no delivery.
    """

    id: str
    deliveries: int
    duplicate: bool
    reason: str | None
    snapshot_signature: SnapshotSignature | None
    added_tenant_ids: tuple[str, ...] = ()
    unmatched_tenant_ids: tuple[str, ...] = ()


class Client:
    """Has the service at `url` sign snapshots and publish events. Calls retry, and then raise ClientError.

    `token` is a token, or a function that is asked for one before each attempt. `timeout_seconds` limits
    each of the `attempts`. `allow_http` and `opener` are as for KeySet. Calls block, so in async code use
    `await asyncio.to_thread(client.sign, snapshot)`.

    In place of `token`, a workload gives `token_id` and `jwt`, a function that gives a current JWT. The client
    exchanges the JWT for an access token, and asks again only to renew that.
    """

    def __init__(
        self,
        url: str,
        *,
        token: Token | None = None,
        token_id: str | None = None,
        jwt: Callable[[], str] | None = None,
        project: str = "void",
        timeout_seconds: float = 30,
        attempts: int = 5,
        allow_http: bool = False,
        opener: OpenerDirector | None = None,
    ) -> None:
        self._connection = Connection(url, token, token_id, jwt, project, timeout_seconds, attempts, allow_http, opener)

    def sign(self, snapshot: RawBytes) -> SnapshotSignature:
        """Sign a snapshot's exact bytes. Text is taken as UTF-8."""
        body = _snapshot_bytes(snapshot)
        return self._connection.post("sign", _BYTES, body, lambda reply: _read_signature(parse_object(reply)))

    def sign_with_receipt(self, snapshot: RawBytes) -> Recorded:
        """Sign a snapshot, and also give the receipt which proves that the ledger holds the signature."""
        body = _snapshot_bytes(snapshot)

        def parse(reply: bytes) -> Recorded:
            members = parse_object(reply)
            return _read_recorded(body, members, members.get("receipt"))

        return self._connection.post("sign?receipt=true", _BYTES, body, parse)

    def sign_batch(self, snapshots: Sequence[RawBytes]) -> list[SnapshotSignature]:
        """Sign all of the snapshots or none, in one request. The signatures are in the same order."""
        batch = _batch_bytes(snapshots)

        def parse(reply: bytes) -> list[SnapshotSignature]:
            return [_read_signature(value) for value in _read_list(parse_object(reply).get("signatures"), batch)]

        return self._connection.post("sign/batch", _JSON, _encode_batch(batch), parse)

    def sign_batch_with_receipts(self, snapshots: Sequence[RawBytes]) -> list[Recorded]:
        """Sign a batch, and also give a receipt for each signature."""
        batch = _batch_bytes(snapshots)

        def parse(reply: bytes) -> list[Recorded]:
            members = parse_object(reply)
            signatures = _read_list(members.get("signatures"), batch)
            receipts = _read_list(members.get("receipts"), batch)
            return list(map(_read_recorded, batch, signatures, receipts))

        return self._connection.post("sign/batch?receipt=true", _JSON, _encode_batch(batch), parse)

    def receipt(self, signature: Mapping[str, object], *, size: int | None = None, witness: str | None = None) -> str:
        """Fetch a signature's receipt, for the latest tree, the one of `size` entries, or one that `witness` cosigned.

        It needs no token. The code is `not_recorded` until the ledger holds the signature, which can take a second.
        """
        sig = from_base64(signature.get("sig")) if isinstance(signature, Mapping) else None
        if sig is None or len(sig) != 64:
            raise ClientError("invalid_option", "pass a signature object, as sign returns it")
        name = base64.urlsafe_b64encode(sig).decode().rstrip("=")
        query = urlencode({key: value for key, value in (("size", size), ("witness", witness)) if value is not None})

        def parse(reply: bytes) -> str:
            if from_base64(parse_object(parse_receipt(reply).entry).get("sig")) != sig:
                raise ValueError("the receipt is for another signature")
            return reply.decode()

        return self._connection.get(f"receipts/{name}?{query}", parse)

    def publish(self, event: Mapping[str, object]) -> Published:
        """Publish an event once, under a random id if it has none. `document.snapshotBytes` is bytes, or base64."""
        if not isinstance(event, Mapping):
            raise ClientError("invalid_option", "an event is a dict with a type")
        # Every attempt has the same id, so the service stores the event once.
        event_id = f"evt_{secrets.token_hex(16)}" if event.get("id") is None else event["id"]
        if not isinstance(event_id, str):
            raise ClientError("invalid_option", "an event's id is a string")
        body = _encode_event({**event, "id": event_id})
        try:
            return self._connection.post("events", _JSON, body, lambda reply: _read_published(reply, event_id))
        except ClientError as error:
            error.event_id = event_id
            raise


def _snapshot_bytes(snapshot: object) -> bytes:
    if isinstance(snapshot, str):
        return snapshot.encode()
    if isinstance(snapshot, (bytes, bytearray, memoryview)):
        return bytes(snapshot)
    raise ClientError("invalid_option", "a snapshot is bytes or text; serialise an object first")


def _batch_bytes(snapshots: Sequence[RawBytes]) -> list[bytes]:
    # Text is a sequence too, and each of its characters would be signed.
    if isinstance(snapshots, RawBytes) or not isinstance(snapshots, Sequence):
        raise ClientError("invalid_option", "a batch is a list of snapshots")
    return [_snapshot_bytes(snapshot) for snapshot in snapshots]


def _encode_batch(batch: list[bytes]) -> bytes:
    return json.dumps({"snapshots": [base64.b64encode(snapshot).decode() for snapshot in batch]}).encode()


def _encode_event(event: dict[str, object]) -> bytes:
    document = event.get("document")
    if isinstance(document, Mapping) and isinstance(document.get("snapshotBytes"), (bytes, bytearray, memoryview)):
        encoded = base64.b64encode(document["snapshotBytes"]).decode()
        event = {**event, "document": {**document, "snapshotBytes": encoded}}
    try:
        return json.dumps(event, ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode()
    except (TypeError, ValueError) as error:
        raise ClientError("invalid_option", f"the event cannot be written as JSON: {error}") from error


def _read_signature(value: object) -> SnapshotSignature:
    match value:
        case {"alg": "ed25519", "keyId": str(key_id), "sig": str(sig)} if len(from_base64(sig) or b"") == 64:
            return {"alg": "ed25519", "keyId": key_id, "sig": sig}
    raise ValueError("it holds no signature")


def _read_recorded(snapshot: bytes, value: object, receipt: object) -> Recorded:
    signature = _read_signature(value)
    if not isinstance(receipt, str):
        raise ValueError("it holds no receipt")
    parsed = parse_receipt(receipt.encode())
    parsed.prove([parsed.tree], snapshot, base64.b64decode(signature["sig"]))
    return Recorded(signature, receipt)


def _read_list(value: object, batch: list[bytes]) -> list[object]:
    if not isinstance(value, list) or len(value) != len(batch):
        raise ValueError("it does not answer each snapshot")
    return value


def _read_published(reply: bytes, event_id: str) -> Published:
    members = parse_object(reply)
    deliveries, reason = members.get("deliveries"), members.get("reason")
    if members.get("id") != event_id or not isinstance(deliveries, int):
        raise ValueError("it does not acknowledge this event")
    duplicate = members.get("duplicate") is True
    signature = _read_signature(members["snapshotSignature"]) if "snapshotSignature" in members else None
    added = _read_strings(members.get("addedTenantIds"))
    unmatched = _read_strings(members.get("unmatchedTenantIds"))
    why_none = reason if isinstance(reason, str) else None
    return Published(event_id, deliveries, duplicate, why_none, signature, added, unmatched)


def _read_strings(value: object) -> tuple[str, ...]:
    return tuple(item for item in value if isinstance(item, str)) if isinstance(value, list) else ()

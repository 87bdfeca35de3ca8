"""What voidkeys sends, for `typing.cast(Event, hook.event)`. Verifying proves the sender, not the shape."""

from typing import Any, Literal, TypedDict


class SnapshotSignature(TypedDict):
    alg: str
    keyId: str
    sig: str


class EventDocument(TypedDict):
    """Both members are set, or neither. The verified bytes are in `Webhook.snapshot`."""

    snapshotBytes: str | None
    snapshotSignature: SnapshotSignature | None


class _Optional(TypedDict, total=False):
    tenantId: str | None
    hubId: str | None
    webhookSequence: int  # at an ordered endpoint; higher for an event that was published later
    document: EventDocument | None


class _Envelope(_Optional):
    id: str  # the same on every retry
    occurredAt: str  # RFC 3339
    webhookId: str  # the endpoint to which the event was sent


class _WithData(_Envelope, total=False):
    data: Any


class Event(_WithData):
    """Any delivery's body. A producer may add members of its own, here and in the document."""

    type: str


class KeyData(TypedDict):
    keyId: str


class KeyAnnouncement(_Envelope):
    """A hint only, since a producer can publish the same types with any data."""

    type: Literal["voidkeys.key.published", "voidkeys.key.revoked"]
    data: KeyData


class PauseData(TypedDict):
    endpointId: str


class PauseAnnouncement(_Envelope):
    """A hint only, since a producer can publish the same type with any data."""

    type: Literal["voidkeys.endpoint.paused"]
    data: PauseData

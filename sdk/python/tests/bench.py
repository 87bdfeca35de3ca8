"""Compares the library with its bare cryptography and JSON parsing, for deliveries of 1 KiB."""

import base64
import hashlib
import hmac
import json
import math
import time

from sender import SECRET, START, Key, delivery
from voidkeys_receiver import KeySet, MemoryReplayStore, verify_webhook

KEY = Key("key")
KEYS = KeySet.from_list({"keys": [KEY.entry]})
SNAPSHOT = b"s" * 450
DOCUMENT = {"snapshotBytes": base64.b64encode(SNAPSHOT).decode(), "snapshotSignature": KEY.sign_snapshot(SNAPSHOT)}


def bare(*, headers, body, secret, replay_store, now, keys=None, format=None, with_id=False):
    message = f"{START}.".encode() + body
    mac = headers.get("X-Void-Signature") or headers["X-Quorvyn-Signature"]
    assert hmac.compare_digest(hmac.digest(secret.encode(), message, "sha256").hex(), mac[-64:])
    if ed25519 := headers.get("X-Quorvyn-Signature-Ed25519"):
        KEY.public.verify(base64.urlsafe_b64decode(ed25519 + "=="), message)
    document = json.loads(body)["document"]
    if keys:
        signed = b"void-snapshot-v1\0" + base64.b64decode(document["snapshotBytes"])
        KEY.public.verify(base64.b64decode(document["snapshotSignature"]["sig"]), signed)
    return hashlib.sha256(message).hexdigest() if with_id else None


def microseconds(verify, requests, more):
    options = {"secret": SECRET, "replay_store": MemoryReplayStore(), "now": lambda: START, **more}
    calls = [{**request, **options} for request in requests]
    start = time.perf_counter()
    for call in calls:
        verify(**call)
    return (time.perf_counter() - start) * 1e6 / len(calls)


for name, signer, keys, count in (
    ("void, HMAC only", None, {}, 150),
    ("void, HMAC and snapshot", None, {"keys": KEYS}, 20),
    ("quorvyn, HMAC, Ed25519 and snapshot", KEY, {"keys": KEYS, "format": "quorvyn"}, 10),
):
    events = (json.dumps({"id": n, "type": "document.usable", "document": DOCUMENT}) for n in range(count))
    requests = [delivery(event.ljust(1024), START, signer) for event in events]
    # The best of many short, alternating rounds is little disturbed by other work on the machine.
    floor = with_id = library = math.inf
    for _ in range(150):
        floor = min(floor, microseconds(bare, requests, keys))
        with_id = min(with_id, microseconds(bare, requests, {**keys, "with_id": True}))
        library = min(library, microseconds(verify_webhook, requests, keys))
    print(f"{name}: {library:.1f} us, {library / floor:.2f}x bare, {library / with_id:.2f}x bare with the replay id")

"""Times the Python library for BenchmarkWaysIn, which describes its files and its output."""

import hmac
import json
import os
import threading
import time
from base64 import b64decode, b64encode, urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from http.client import HTTPConnection, HTTPSConnection
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from cryptography.hazmat.primitives.serialization import load_der_public_key

from voidkeys_receiver import Client, KeySet, verify_snapshot, verify_webhook

Call = Callable[[], object]

URL, TLS_URL, TOKEN, SECRET = (os.environ[name] for name in ("URL", "TLS_URL", "TOKEN", "SECRET"))


def read(name: str) -> bytes:
    return Path(os.environ["FILES"], name).read_bytes()


def compare(name: str, ours: Call, floor: Call) -> None:
    spend(ours)  # to warm up
    spend(floor)
    for _ in range(5):
        print(f"{name}\t{spend(ours)} {spend(floor)}")


def spend(call: Call) -> str:
    """Repeat a call for a moment, and give the elapsed and CPU seconds of one."""
    began, before, calls = time.perf_counter(), time.process_time(), 0
    while time.perf_counter() - began < 0.025:
        call()
        calls += 1
    return f"{(time.perf_counter() - began) / calls} {(time.process_time() - before) / calls}"


@cache
def keep_alive(server: str, _thread: int) -> HTTPConnection:
    return (HTTPConnection if server == URL else HTTPSConnection)(server.partition("//")[2])


def request(path: str, body: object = None, server: str = URL) -> None:
    """Send bytes as they are and any other body as JSON, and parse a reply that is JSON."""
    headers = {"Authorization": f"Bearer {TOKEN}", "Content-Type": "application/octet-stream"}
    if isinstance(body, dict):
        body, headers["Content-Type"] = json.dumps(body).encode(), "application/json"
    connection = keep_alive(server, threading.get_ident())
    connection.request("POST" if body else "GET", f"/api/projects/void/{path}", body, headers)
    response = connection.getresponse()
    reply = response.read()
    assert response.status < 300
    if body:
        json.loads(reply)


def bare_verify(snapshot: bytes, signature: dict[str, str]) -> None:
    public_key.verify(b64decode(signature["sig"]), b"void-snapshot-v1\0" + snapshot)


def bare_verify_delivery(headers: dict[str, list[str]], body: bytes) -> None:
    message = f"{headers['X-Quorvyn-Timestamp'][0]}.".encode() + body
    assert "v1=" + hmac.digest(SECRET.encode(), message, "sha256").hex() == headers["X-Quorvyn-Signature"][0]
    public_key.verify(urlsafe_b64decode(headers["X-Quorvyn-Signature-Ed25519"][0] + "=="), message)
    document = json.loads(body)["document"]
    bare_verify(b64decode(document["snapshotBytes"]), document["snapshotSignature"])


def fresh() -> bytes:
    return os.urandom(700)


def batch() -> list[bytes]:
    return [fresh() for _ in range(900)]


def bare_batch(path: str) -> Call:
    return lambda: request(path, {"snapshots": [b64encode(snapshot).decode() for snapshot in batch()]})


def at_once(sign: Callable[[bytes], object]) -> Call:
    return lambda: list(threads.map(sign, [fresh() for _ in range(24)]))


threads = ThreadPoolExecutor(24)
producer, secure, keys = Client(URL, token=TOKEN), Client(TLS_URL, token=TOKEN), KeySet(f"{URL}/api/keys")
public_key: Any = load_der_public_key(read("key.der"))

compare("sign 700 B", lambda: producer.sign(fresh()), lambda: request("sign", fresh()))
compare("sign 700 B, over TLS", lambda: secure.sign(fresh()), lambda: request("sign", fresh(), TLS_URL))
compare("sign 700 B, 24 at once", at_once(producer.sign), at_once(partial(request, "sign")))
compare(
    "sign 700 B, with its receipt",
    lambda: producer.sign_with_receipt(fresh()),
    lambda: request("sign?receipt=true", fresh()),
)
compare("sign 3 MB", lambda: producer.sign(os.urandom(3_000_000)), lambda: request("sign", os.urandom(3_000_000)))
compare("sign a batch of 900", lambda: producer.sign_batch(batch()), bare_batch("sign/batch"))
compare(
    "sign a batch of 900, with receipts",
    lambda: producer.sign_batch_with_receipts(batch()),
    bare_batch("sign/batch?receipt=true"),
)

revoked = json.loads(read("revoked.sig"))
verify_revoked = partial(verify_snapshot, bytes=read("revoked"), signature=revoked, keys=keys)
bare_fetch = partial(request, "receipts/" + urlsafe_b64encode(b64decode(revoked["sig"])).decode().rstrip("="))
bare_small = partial(bare_verify, read("small"), json.loads(read("small.sig")))
compare("fetch a receipt", partial(producer.receipt, revoked), bare_fetch)
compare("verify, revoked key, given the receipt", partial(verify_revoked, receipt=read("revoked.receipt")), bare_small)
compare("verify, revoked key, fetching it", verify_revoked, lambda: (bare_small(), bare_fetch()))

for size in ("small", "large"):
    snapshot, signature = read(size), json.loads(read(f"{size}.sig"))
    ours = partial(verify_snapshot, bytes=snapshot, signature=signature, keys=keys)
    compare(f"verify a {size} snapshot", ours, partial(bare_verify, snapshot, signature))

forgetful = SimpleNamespace(add=lambda *_: True)  # so that one delivery can be verified many times
verify_delivery = partial(verify_webhook, secret=SECRET, keys=keys, format="quorvyn", replay_store=forgetful)
for size in ("small", "large"):
    delivery = json.loads(read(f"{size}.delivery"))
    sent = {"headers": delivery["headers"], "body": b64decode(delivery["body"])}
    compare(f"verify a {size} delivery", partial(verify_delivery, **sent), partial(bare_verify_delivery, **sent))

for size in ("small", "large"):
    event = json.loads(read(f"{size}.event"))
    compare(f"publish a {size} event", partial(producer.publish, event), partial(request, "events", event))

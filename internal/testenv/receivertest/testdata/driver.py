"""Calls the Python library on behalf of Go tests. The protocol is in library.go."""

import base64
import gc
import json
import sys
import time
import traceback
import wsgiref.headers
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPMessage
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Lock

from voidkeys_receiver import KeySet, MemoryReplayStore, VerificationError, verify_snapshot, verify_webhook


class FailingStore:
    def add(self, *_):
        raise ConnectionError("the store is down")


fixed_time = 0
kept = {"failing": FailingStore()}
kept_lock = Lock()


def now():
    return fixed_time or time.time()


def keep(name, make):
    with kept_lock:
        if name not in kept:
            kept[name] = make()
        return kept[name]


def as_message(pairs):
    message = HTTPMessage()
    for name, value in pairs:
        message[name] = value
    return message


def as_wsgiref(pairs):
    # The constructor refuses control characters, but it keeps the list that it was given.
    wrapped = []
    headers = wsgiref.headers.Headers(wrapped)
    wrapped.extend(pairs)
    return headers


def as_dict(pairs):
    return {name: ",".join(value for other, value in pairs if other == name) for name, _ in pairs}


HEADER_TYPES = {"message": as_message, "wsgiref": as_wsgiref, "dict": as_dict}
BODY_TYPES = {"": bytes, "text": bytes.decode, "view": memoryview, "parsed": json.loads, "none": lambda _: None}


def bare(values):
    return values[0] if len(values) == 1 else values


def configure(given):
    sized = {"capacity": given["capacity"]} if "capacity" in given else {}
    timed = {"timeout_seconds": given["timeout"]} if "timeout" in given else {}
    arguments = {
        "secrets": ("secret", bare),
        "pinned": ("keys", bare),
        "keysUrl": (
            "keys",
            lambda url: keep(url, lambda: KeySet(url, now=now, allow_http="allowHttp" in given, **timed)),
        ),
        "savedList": ("keys", KeySet.from_list),
        "format": ("format", str),
        "webhookId": ("webhook_id", str),
        "maxBodyBytes": ("max_body_bytes", int),
        "store": ("replay_store", lambda name: keep(name, lambda: MemoryReplayStore(**sized))),
    }
    return {argument: make(given[name]) for name, (argument, make) in arguments.items() if name in given}


def verify(call, raw, n):
    try:
        options = configure(call["options"])
        body = BODY_TYPES[call["bodyType"]](raw)
        if "signature" in call:
            saved = (
                {"receipt": BODY_TYPES[call["bodyType"]](base64.b64decode(call["receipt"]))}
                if "receipt" in call
                else {}
            )
            verify_snapshot(bytes=body, signature=call["signature"], keys=options["keys"], **saved)
            return {}
        pairs = [(name, value.replace("{n}", str(n))) for name, value in call["headers"]]
        hook = verify_webhook(headers=HEADER_TYPES[call["headerType"]](pairs), body=body, now=now, **options)
    except VerificationError as error:
        return {"code": error.code, "status": error.status, "message": str(error)}
    except Exception:
        return {"code": "crash", "message": traceback.format_exc()}
    snapshot = None if hook.snapshot is None else base64.b64encode(hook.snapshot).decode()
    return {"eventId": hook.event.get("id"), "format": hook.format, "timestamp": hook.timestamp, "snapshot": snapshot}


def verify_copies(call, body):
    global fixed_time
    fixed_time = call["now"]
    if call["copies"] == 1:
        return [verify(call, body, 0)]
    with ThreadPoolExecutor(16) as pool:
        return list(pool.map(lambda n: verify(call, body, n), range(call["copies"])))


def flood(call, _):
    store = keep("flood", MemoryReplayStore)
    start = int(now()) + 300
    for n in range(call["from"], call["to"]):
        store.add(f"{n:064x}", start + n // 4000)
    gc.collect()
    return sys.getallocatedblocks()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        line, _, body = self.rfile.read(int(self.headers["Content-Length"])).partition(b"\n")
        reply = {"/verify": verify_copies, "/flood": flood}[self.path](json.loads(line), body)
        self.send_response_only(200)
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())


server = HTTPServer(("127.0.0.1", 0), Handler)
print(f"listening on http://127.0.0.1:{server.server_port}", flush=True)
server.serve_forever()

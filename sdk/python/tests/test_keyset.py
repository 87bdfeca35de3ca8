import contextlib
import json
import threading
import time
import unittest
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from sender import START, Key, delivery, outcome
from voidkeys_receiver import KeySet, MemoryReplayStore, VerificationError, verify_snapshot, verify_webhook

FIRST, SECOND = Key("first"), Key("second")


def check(keys, signature):
    return outcome(verify_snapshot, bytes=b"snapshot", signature=signature, keys=keys)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        test = self.server.test
        test.fetches.append(self.headers.get("Cache-Control", "plain"))
        status, chunks = test.fault or (200, [json.dumps(test.list).encode()])
        if self.path == "/moved":
            status, chunks = 200, [json.dumps(test.list).encode()]
        with contextlib.suppress(ConnectionError):
            self.send_response_only(status)
            for name, value in test.headers.items():
                self.send_header(name, value)
            self.end_headers()
            for chunk in chunks:
                self.wfile.write(chunk)


class KeySetTest(unittest.TestCase):
    """A key list on loopback, and a key set that follows it by a clock that the test moves."""

    def setUp(self):
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.server.test = self
        threading.Thread(target=self.server.serve_forever, args=(0.01,)).start()
        self.addCleanup(self.server.server_close)
        self.addCleanup(self.server.shutdown)
        self.follow()

    def follow(self, **options):
        self.time, self.fetches, self.fault = START, [], None
        self.list, self.headers = {"keys": [FIRST.entry]}, {"Cache-Control": "max-age=100"}
        self.keys = KeySet(f"http://127.0.0.1:{self.server.server_port}/", now=lambda: self.time, **options)

    def at(self, offset, key=FIRST):
        self.time = START + offset
        return check(self.keys, key.sign_snapshot(b"snapshot"))

    def test_a_list_is_kept_for_its_max_age_less_its_age(self):
        for headers, fresh in (
            ({"Cache-Control": "public, s-maxage=60, max-age=100", "Age": "30"}, 70),
            ({}, 3600),
            ({"Cache-Control": "max-age=999999"}, 86400),
            ({"Cache-Control": "max-age=0"}, 1),
        ):
            with self.subTest(headers):
                self.follow(max_stale_seconds=0)
                self.headers = headers
                self.assertEqual((self.at(0), self.at(fresh - 0.5), len(self.fetches)), ("ok", "ok", 1))
                self.assertEqual((self.at(fresh), self.fetches), ("ok", ["plain", "plain"]))

    def test_threads_share_one_fetch_and_one_refetch_for_a_new_key(self):
        with ThreadPoolExecutor(8) as pool:
            self.assertEqual(set(pool.map(self.at, [0] * 20)), {"ok"})
            self.list["keys"].append(SECOND.entry)
            self.assertEqual(set(pool.map(self.at, [0] * 20, [SECOND] * 20)), {"ok"})
        self.assertEqual(self.fetches, ["plain", "no-cache"])

    def test_a_known_key_does_not_wait_for_a_refetch(self):
        asked, release = threading.Event(), threading.Event()

        def held():
            asked.set()
            release.wait(60)
            yield json.dumps({"keys": [SECOND.entry]}).encode()

        self.follow(timeout_seconds=60)
        self.at(0)
        self.fault = 200, held()
        with ThreadPoolExecutor(1) as pool:
            waiting = pool.submit(self.at, 0, SECOND)
            asked.wait(60)
            known = self.at(0)
            release.set()
        self.assertEqual((known, waiting.result()), ("ok", "ok"))

    def test_unknown_ids_get_three_refetches_then_one_every_ten_seconds(self):
        signature = FIRST.sign_snapshot(b"snapshot")
        for offset, fetches in ((0, 4), (9, 4), (10, 5), (110, 9)):
            self.time = START + offset
            outcomes = {check(self.keys, {**signature, "keyId": f"unknown-{n}"}) for n in range(2500)}
            self.assertEqual((outcomes, len(self.fetches)), ({"unknown_key"}, fetches))

    def test_a_window_that_was_extended_is_found_by_a_refetch(self):
        key = Key("late", START - 100, START - 5)
        options = {
            **delivery('{"webhookId":"w1"}', START, key),
            "format": "quorvyn",
            "webhook_id": "w1",
            "keys": self.keys,
            "replay_store": MemoryReplayStore(),
            "now": lambda: START,
        }
        self.list["keys"] = [key.entry]
        self.assertEqual(outcome(verify_webhook, **options), "key_outside_window")
        self.list["keys"] = [{**key.entry, "validUntil": None}]
        self.assertEqual(outcome(verify_webhook, **options), "ok")

    def test_an_outage_is_survived_for_max_stale_with_few_tries_and_heals(self):
        self.follow(max_stale_seconds=500)
        self.at(0)
        self.fault = 503, []
        self.assertEqual((self.at(100), self.at(109), self.at(109, SECOND)), ("ok", "ok", "unknown_key"))
        self.assertEqual(len(self.fetches), 2)
        self.assertEqual((self.at(599), self.at(600)), ("ok", "keys_unavailable"))
        self.fault = None
        self.assertEqual(self.at(609), "ok")

    def test_a_reply_that_is_no_key_list_is_tried_again_after_a_second(self):
        huge = json.dumps({"keys": [FIRST.entry], "pad": "x" * (4 << 20)}).encode()
        for status, body in ((200, b"<html>"), (200, b"{}"), (302, b""), (200, huge)):
            with self.subTest(status=status, body=body[:10]):
                self.follow()
                self.fault, self.headers = (status, [body]), {"Location": "/moved"}
                self.assertEqual(({self.at(0), self.at(0.5)}, len(self.fetches)), ({"keys_unavailable"}, 1))
                self.fault = None
                self.assertEqual(self.at(1), "ok")

    def test_a_callers_opener_is_used_and_cannot_lift_the_limits(self):
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        opener.addheaders = [("Cache-Control", "mine")]
        self.follow(opener=opener)
        self.assertEqual((self.at(0), self.fetches), ("ok", ["mine"]))
        for status, cause in ((302, "a redirect"), (404, "status 404")):
            self.follow(opener=opener)
            self.fault, self.headers = (status, [b"{}"]), {"Location": "/moved"}
            with self.assertRaisesRegex(VerificationError, cause):
                verify_snapshot(bytes=b"snapshot", signature=FIRST.sign_snapshot(b"snapshot"), keys=self.keys)
        self.assertEqual(outcome(KeySet, self.keys.url, opener=print), "invalid_option")

    def test_a_callers_proxy_is_used(self):
        proxy = urllib.request.ProxyHandler({"http": self.keys.url})
        self.keys = KeySet("http://keys.invalid/", allow_http=True, opener=urllib.request.build_opener(proxy))
        self.assertEqual((self.at(0), len(self.fetches)), ("ok", 1))

    def test_a_reply_that_trickles_is_given_up(self):
        self.follow(timeout_seconds=0.2)
        self.fault = 200, iter(lambda: time.sleep(0.02) or b" ", None)
        self.assertEqual(self.at(0), "keys_unavailable")

    def test_a_revoked_key_stays_revoked_when_an_older_list_comes_back(self):
        self.list = {"keys": [], "revoked": [FIRST.entry]}
        self.assertEqual(self.at(0), "revoked_key")
        self.list = {"keys": [FIRST.entry]}
        self.assertEqual((self.at(100), len(self.fetches)), ("revoked_key", 2))

    def test_a_saved_list_may_have_a_bom_and_unreadable_entries(self):
        parsed = {"keys": [None, {**SECOND.entry, "algorithm": "ml-dsa"}, {**FIRST.entry, "validFrom": 1}, FIRST.entry]}
        saved = f"\ufeff{json.dumps(parsed)}\r\n"
        for source in (parsed, saved, saved.encode()):
            self.keys = KeySet.from_list(source)
            self.assertEqual((self.at(0), self.at(0, SECOND)), ("ok", "unknown_key"))
        self.assertEqual(outcome(KeySet.from_list, "<html>"), "invalid_key")

    def test_plain_http_needs_loopback_or_allow_http(self):
        for url in ("http://keys.invalid/", "http://127.0.0.1.invalid/", "file:///keys", "keys", None):
            self.assertEqual(outcome(KeySet, url), "invalid_key")
        self.assertEqual(outcome(KeySet, "http://keys.invalid/", allow_http=True), "ok")
        self.assertEqual(outcome(KeySet, "http://[::1]:1/"), "ok")

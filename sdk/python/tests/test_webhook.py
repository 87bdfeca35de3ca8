import email
import pickle
import unittest
import wsgiref.headers
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

from sender import SECRET, START, Key, delivery, outcome
from voidkeys_receiver import KeySet, MemoryReplayStore, VerificationError, verify_webhook

KEY = Key("key")
REQUEST = {**delivery("{}", START, KEY), "secret": SECRET, "keys": KEY.spki, "format": "quorvyn", "now": lambda: START}


def verify(**more):
    return outcome(verify_webhook, **{**REQUEST, "replay_store": MemoryReplayStore(), **more})


def header_kinds(pairs):
    yield pairs
    yield [(name.lower().encode(), value.encode()) for name, value in pairs]
    yield email.message_from_string("".join(f"{name}: {value}\n" for name, value in pairs))
    yield wsgiref.headers.Headers(pairs)
    yield {name.upper(): [v for n, v in pairs if n == name] for name, _ in pairs}
    yield {"HTTP_" + name.upper().replace("-", "_"): ",".join(v for n, v in pairs if n == name) for name, _ in pairs}


class WebhookTest(unittest.TestCase):
    def test_every_kind_of_headers_and_of_raw_body_is_read(self):
        pairs = list(REQUEST["headers"].items())
        for headers in header_kinds(pairs):
            self.assertEqual(verify(headers=headers), "ok")
        for headers in header_kinds([*pairs, pairs[0]]):
            self.assertEqual(verify(headers=headers), "repeated_header")
        for body in ("{}", bytearray(b"{}"), memoryview(b"x{}x")[1:3]):
            self.assertEqual(verify(body=body), "ok")

    def test_an_unset_environment_variable_turns_no_check_off(self):
        self.assertEqual((verify(secret=None), verify(keys=None)), ("invalid_secret", "invalid_key"))

    def test_a_senders_key_id_reaches_a_message_only_escaped_and_shortened(self):
        headers = {**REQUEST["headers"], "X-Quorvyn-Key-Id": "\x1b\x9b\n" + "x" * 999}
        with self.assertRaisesRegex(VerificationError, r"\Athe key [ -~]{1,150}\Z"):
            verify_webhook(**{**REQUEST, "headers": headers, "keys": KeySet.from_list({"keys": []})})

    def test_an_error_can_cross_between_processes(self):
        error = pickle.loads(pickle.dumps(VerificationError("replay", "again")))
        self.assertEqual((error.code, error.status, str(error)), ("replay", 409, "again"))

    def test_concurrent_copies_give_one_success_with_the_default_store_too(self):
        with ThreadPoolExecutor(8) as pool:
            outcomes = sorted(pool.map(lambda _: verify(replay_store=None), range(20)))
        self.assertEqual(outcomes, ["ok"] + ["replay"] * 19)

    def test_a_forged_copy_does_not_use_up_the_real_one(self):
        store = MemoryReplayStore()
        self.assertEqual(verify(replay_store=store, keys=Key("other").spki), "bad_signature")
        self.assertEqual(verify(replay_store=store), "ok")

    def test_a_request_that_goes_stale_while_it_is_checked_is_refused(self):
        self.assertEqual(verify(now=iter((START + 300, START + 301)).__next__), "stale_timestamp")

    def test_a_shared_store_fails_closed(self):
        for answer, want in (
            (True, "ok"),
            (False, "replay"),
            (OSError, "replay_store_failed"),
            ("OK", "replay_store_failed"),
        ):
            store = mock.Mock(**{"add.side_effect": [answer]})
            self.assertEqual(verify(replay_store=store), want)
            store.add.assert_called_once_with(mock.ANY, START + 301)

    def test_an_unset_variable_does_not_turn_off_the_check_of_the_format_or_the_endpoint(self):
        self.assertEqual(verify(format=None), "invalid_option")
        self.assertEqual(verify(webhook_id=None), "invalid_option")

    def test_expired_ids_are_dropped_before_the_store_is_full(self):
        store = MemoryReplayStore()
        for expires_at in (2, 1, 3, 603):
            store.add(str(expires_at), expires_at)
        self.assertEqual((store.size, store.add("3", 3)), (2, False))

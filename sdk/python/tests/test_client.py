"""These never connect. The tests in internal/e2e/clients use the real service."""

import base64
import io
import json
import math
import pickle
import unittest
from email.message import Message
from urllib.request import OpenerDirector
from urllib.response import addinfourl

from voidkeys_receiver import Client, ClientError

URL = "https://keys.invalid"
SIGNATURE = {"alg": "ed25519", "keyId": "a", "sig": base64.b64encode(b"\xff" * 64).decode()}
BUSY = (503, {"code": "busy", "detail": "not\nnow"})


class Scripted(OpenerDirector):
    def __init__(self, *replies):
        self.replies, self.requests = list(replies), []

    def open(self, request, timeout):
        self.requests.append(request)
        status, body = self.replies.pop(0)
        return addinfourl(io.BytesIO(json.dumps(body).encode()), Message(), request.full_url, status)


class ClientTest(unittest.TestCase):
    def refused(self, call, *args, **options):
        with self.assertRaises(ClientError) as caught:
            call(*args, **options)
        self.assertEqual(caught.exception.code, "invalid_option")

    def test_a_mistake_is_refused_before_anything_is_sent(self):
        for url in (None, "keys.invalid", "http://keys.invalid", "https://a:b@keys.invalid", URL + "?a"):
            self.refused(Client, url)
        for option in ({"project": ".."}, {"attempts": 0}, {"timeout_seconds": math.nan}):
            self.refused(Client, URL, **option)
        for token in (None, " ", "a\nb", lambda: None):
            self.refused(Client(URL, token=token, opener=Scripted()).sign, "a")
        client = Client(URL, token="t", opener=Scripted())
        self.refused(client.sign, {"parsed": True})
        self.refused(client.sign_batch, "ab")
        self.refused(client.receipt, SIGNATURE["sig"])
        self.refused(client.publish, {"type": "a", "data": math.nan})
        self.refused(client.publish, {"type": "a", "id": 1})

    def test_a_retry_has_a_new_token_which_no_redirect_would_carry(self):
        opener = Scripted(BUSY, (200, SIGNATURE))
        self.assertEqual(Client(URL, token=iter("ab").__next__, opener=opener).sign("one"), SIGNATURE)
        tokens = [request.unredirected_hdrs["Authorization"] for request in opener.requests]
        self.assertEqual(tokens, ["Bearer a", "Bearer b"])

    def test_a_receipt_is_asked_for_by_project_and_tree_with_no_token(self):
        opener = Scripted(BUSY)
        client = Client(URL + "/prefix/", token="t", project="news", attempts=1, opener=opener)
        with self.assertRaisesRegex(ClientError, "^not now$"):
            client.receipt(SIGNATURE, size=0, witness="a/b")
        [request] = opener.requests
        self.assertEqual(request.full_url, f"{URL}/prefix/api/projects/news/receipts/{'_' * 85}w?size=0&witness=a%2Fb")
        self.assertFalse(request.has_header("Authorization"))

    def test_a_failure_keeps_the_events_own_id_when_it_leaves_a_worker_process(self):
        with self.assertRaises(ClientError) as caught:
            Client(URL, token="t", attempts=1, opener=Scripted(BUSY)).publish({"type": "a", "id": "mine"})
        error = pickle.loads(pickle.dumps(caught.exception))
        self.assertEqual((error.code, error.status, error.event_id), ("busy", 503, "mine"))

    def test_publish_gives_only_a_well_formed_signature(self):
        def publish(**members):
            opener = Scripted((202, {"id": "e", "deliveries": 1, **members}))
            return Client(URL, token="t", opener=opener).publish({"type": "a", "id": "e"})

        self.assertEqual(publish(snapshotSignature=SIGNATURE).snapshot_signature, SIGNATURE)
        self.assertIsNone(publish().snapshot_signature)
        with self.assertRaises(ClientError) as caught:
            publish(snapshotSignature={**SIGNATURE, "sig": "cut"})
        self.assertEqual(caught.exception.code, "bad_reply")

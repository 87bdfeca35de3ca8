import base64
import json
import os
import socket
import threading
import time
import unittest
import warnings
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from unittest import mock

from voidkeys_receiver import Client, ClientError


class Handler(BaseHTTPRequestHandler):
    """Gives a snapshot back as the id of the key that signed it, so that a reply to another request shows."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def setup(self):
        super().setup()
        self.server.connections.append(self.connection)

    def do_POST(self):
        size = int(self.headers["Content-Length"])
        if size > 100:
            self.close_connection = True
            return self.answer(413, {"code": "too_large", "detail": "send less"})
        snapshot = self.rfile.read(size).decode()
        if snapshot == "hint":
            self.send_response_only(103)
            self.end_headers()
            self.rfile.peek(1)  # The rest comes late, once the client has sent again or hung up.
            self.close_connection = True
        return self.answer(200, {"alg": "ed25519", "keyId": snapshot, "sig": base64.b64encode(bytes(64)).decode()})

    def answer(self, status, members):
        body = json.dumps(members).encode()
        self.send_response_only(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


class Server(ThreadingHTTPServer):
    request_queue_size = 64

    def handle_error(self, *_):
        """Clients hang up."""


class PoolTest(unittest.TestCase):
    def setUp(self):
        self.server = Server(("127.0.0.1", 0), Handler)
        self.server.connections = []
        threading.Thread(target=self.server.serve_forever, args=(0.01,)).start()
        self.addCleanup(self.server.server_close)
        self.addCleanup(self.server.shutdown)
        self.client = Client(f"http://127.0.0.1:{self.server.server_port}", token="t", attempts=1, timeout_seconds=90)
        clock = mock.patch("time.time", return_value=time.time())
        self.clock = clock.start()
        self.addCleanup(clock.stop)

    def sign(self, snapshot):
        self.assertEqual(self.client.sign(snapshot)["keyId"], snapshot)

    def test_calls_share_a_connection_until_it_has_been_idle_for_long(self):
        self.sign("one")
        self.sign("two")
        self.assertEqual(len(self.server.connections), 1)
        self.clock.return_value += 3600
        self.sign("three")
        self.assertEqual(len(self.server.connections), 2)

    def test_each_thread_gets_its_own_reply(self):
        with ThreadPoolExecutor(8) as threads:
            list(threads.map(self.sign, map(str, range(100))))
        self.assertLessEqual(len(self.server.connections), 8)

    def test_a_connection_that_the_server_has_closed_costs_no_attempt(self):
        self.sign("one")
        self.server.connections[0].shutdown(socket.SHUT_RDWR)
        self.sign("two")

    def test_a_reply_that_was_left_unread_reaches_no_later_call(self):
        with self.assertRaises(ClientError):
            self.sign("hint")
        self.sign("two")

    def test_a_refusal_is_read_although_it_cut_the_upload_short(self):
        with self.assertRaises(ClientError) as caught:
            self.client.sign(bytes(32 << 20))
        self.assertEqual(caught.exception.code, "too_large")

    @unittest.skipUnless(hasattr(os, "fork"), "needs fork")
    def test_a_forked_worker_leaves_its_parents_connection_alone(self):
        self.sign("one")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)  # of forking beside the server's threads
            child = os.fork()
        if child == 0:
            try:
                self.sign("child")
            finally:
                os._exit(0)
        os.waitpid(child, 0)
        self.sign("two")
        self.assertEqual(len(self.server.connections), 2)

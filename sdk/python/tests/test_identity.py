import unittest
from unittest import mock

from voidkeys_receiver import Client, ClientError
from voidkeys_receiver._identity import Identity


class IdentityTest(unittest.TestCase):
    def test_access_token_is_renewed_early_and_outlasts_a_failed_renewal(self):
        send = mock.Mock(side_effect=[("t1", 100), ("t2", 100), OSError, OSError, OSError])
        identity = Identity("id", lambda: "jwt", send)
        steps = [(0, "t1", 1), (74, "t1", 1), (75, "t2", 2), (151, "t2", 3), (162, "t2", 3), (164, "t2", 4)]
        for second, token, exchanges in steps:
            with mock.patch("time.time", return_value=second):
                self.assertEqual((identity.token(), send.call_count), (token, exchanges), f"second {second}")
        with mock.patch("time.time", return_value=175), self.assertRaises(OSError):
            identity.token()

    def test_jwt_function_is_asked_again_and_its_last_error_is_the_callers(self):
        for failures, asked, last in [
            ([OSError(), "", KeyError()], 3, KeyError),
            ([ClientError("forbidden", "for good")], 1, ClientError),
        ]:
            jwt = mock.Mock(side_effect=failures)
            client = Client("https://keys.invalid", token_id="id", jwt=jwt, attempts=3)
            with mock.patch("time.sleep"), self.assertRaises(last):
                client.sign(b"snapshot")
            self.assertEqual(jwt.call_count, asked)

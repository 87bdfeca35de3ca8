"""Exchanges a workload's JWTs for access tokens (RFC 8693), and keeps the latest."""

import re
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from urllib.parse import urlencode

from ._errors import ClientError
from ._input import parse_object

# The part of an access token's life after which it is replaced.
_RENEW_AT = 0.75
_TOKEN = re.compile(r"[!-~]+")


class NoJwtError(Exception):
    """The jwt function failed, which may pass. If it never does, the caller gets the failure."""

    def __init__(self, failure: Exception) -> None:
        super().__init__(failure)
        self.failure = failure


class Identity:
    def __init__(self, token_id: str, jwt: Callable[[], str], send: Callable[[bytes], tuple[str, int]]) -> None:
        self._token_id = token_id
        self._jwt = jwt
        self._send = send
        self._lock = threading.Lock()
        self._held = ""
        self._renew = self._end = 0.0
        self._pending: Future[str] | None = None

    def token(self) -> str:
        """One caller renews. While the access token is valid, the others do not wait, and a failure stops nobody."""
        with self._lock:
            now, pending = time.time(), self._pending
            if now < (self._end if pending else self._renew):
                return self._held
            mine = pending is None
            pending = self._pending = pending or Future()
        if mine:
            try:
                pending.set_result(self._renewed())
            except BaseException as error:
                pending.set_exception(error)
                raise
            finally:
                with self._lock:
                    self._pending = None
        return pending.result()

    def forget(self, token: str) -> None:
        """Drop an access token that the service refused, unless it has been replaced already."""
        with self._lock:
            if self._held == token:
                self._renew = self._end = 0.0

    def _renewed(self) -> str:
        asked = time.time()
        try:
            token, life = self._exchange()
        except Exception:
            with self._lock:
                if time.time() >= self._end:
                    raise
                # The next try comes halfway to the end, so that a busy caller does not flood a failing issuer.
                self._renew = (time.time() + self._end) / 2
                return self._held
        with self._lock:
            self._held, self._renew, self._end = token, asked + _RENEW_AT * life, asked + life
        return token

    def _read_jwt(self) -> str:
        try:
            jwt = self._jwt()
        except ClientError:
            raise
        except Exception as error:
            raise NoJwtError(error) from error
        jwt = jwt.lstrip("\ufeff").strip() if isinstance(jwt, str) else ""
        if not _TOKEN.fullmatch(jwt):  # its file may be half written
            message = "the JWT is not text, is blank, or holds a character that no JWT has"
            raise NoJwtError(ClientError("invalid_option", message))
        return jwt

    def _exchange(self) -> tuple[str, int]:
        form = {
            "grant_type": "urn:ietf:params:oauth:grant-type:token-exchange",
            "client_id": self._token_id,
            "subject_token": self._read_jwt(),
            "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
        }
        try:
            return self._send(urlencode(form).encode())
        except ClientError as error:
            if error.code != "invalid_request":
                raise
            hint = "check the token's id and the JWT's audience, and see the service's log for the cause"
            raise ClientError("jwt_refused", f"the service refused the JWT; {hint}", 400) from None


def read_access_token(reply: bytes) -> tuple[str, int]:
    """Return the access token, and the seconds for which it is valid."""
    match parse_object(reply):
        case {"access_token": str(token), "expires_in": int(life)} if _TOKEN.fullmatch(token):
            return token, life
    raise ValueError("it holds no access token")

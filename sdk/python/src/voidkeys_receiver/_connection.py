"""How a client reaches the service. Every request that comes here is safe to repeat."""

import base64
import random
import re
import time
from collections.abc import Callable
from email.utils import parsedate_to_datetime
from hashlib import sha256
from http.client import HTTPException
from typing import TypeVar
from urllib.parse import urlsplit
from urllib.request import OpenerDirector

from ._errors import ClientError
from ._fetch import Fetcher, Reply
from ._identity import Identity, NoJwtError, read_access_token
from ._input import parse_object
from ._receipt import UnprovedError
from ._route import is_loopback

Token = str | Callable[[], str]
T = TypeVar("T")

_MAX_REPLY_BYTES = 64 << 20
_FIRST_WAIT = 0.2
_MAX_WAIT = 10
_MAX_RETRY_AFTER = 60

# 502 and 504 are how a load balancer reports a lost connection.
_RETRIED_STATUSES = {429, 502, 503, 504}
_RETRIED_CODES = {"unreachable", "timeout", "digest_mismatch", "incomplete_body", "temporarily_unavailable"}


class Connection:
    def __init__(
        self,
        url: str,
        token: Token | None,
        token_id: str | None,
        jwt: Callable[[], str] | None,
        project: str,
        timeout: float,
        attempts: int,
        allow_http: bool,
        opener: OpenerDirector | None,
    ) -> None:
        if not (isinstance(project, str) and re.fullmatch(r"\w[\w.-]*", project, re.ASCII)):
            raise ClientError("invalid_option", "project must be a project's name")
        if not (isinstance(timeout, (int, float)) and 0 < timeout <= 86400):
            raise ClientError("invalid_option", "timeout_seconds must be above 0, and a day at most")
        if not (isinstance(attempts, int) and attempts > 0):
            raise ClientError("invalid_option", "attempts must be 1 or more")
        if not (opener is None or isinstance(opener, OpenerDirector)):
            raise ClientError("invalid_option", "opener must come from urllib.request.build_opener")
        self._identity: Identity | None = None
        if token_id is not None or jwt is not None:
            if not (isinstance(token_id, str) and token_id and callable(jwt)):
                raise ClientError("invalid_option", "give both token_id and jwt, a function that gives a JWT")
            if token is not None:
                raise ClientError("invalid_option", "both token and token_id are set; give one")
            self._identity = Identity(token_id, jwt, self._ask_for_access_token)
        self._api = f"{_check_url(url, allow_http)}/api/"
        self._base = f"{self._api}projects/{project}/"
        self._token = token
        self._attempts = attempts
        self._fetcher = Fetcher(timeout, opener)

    def get(self, path: str, parse: Callable[[bytes], T]) -> T:
        """Call an open route. `parse` raises ValueError or UnprovedError if the body does not answer the request."""
        return self._retry(lambda: _accept(self._send(self._base + path, {}, None), parse))

    def post(self, path: str, content_type: str, body: bytes, parse: Callable[[bytes], T]) -> T:
        """Call a route that needs the token. `parse` is as for get."""
        headers = {"Content-Type": content_type, "Content-Digest": _digest(body)}

        def send() -> Reply:
            token = self._identity.token() if self._identity else self._read_token()
            reply = self._send(self._base + path, {**headers, "Authorization": f"Bearer {token}"}, body)
            if self._identity and reply.status == 401:
                self._identity.forget(token)
            return reply

        def attempt() -> T:
            reply = send()
            if self._identity and reply.status == 401:
                reply = send()  # with a new access token
            return _accept(reply, parse)

        return self._retry(attempt)

    def _ask_for_access_token(self, form: bytes) -> tuple[str, int]:
        headers = {"Content-Type": "application/x-www-form-urlencoded", "Content-Digest": _digest(form)}
        return _accept(self._send(self._api + "oauth/token", headers, form), read_access_token)

    def _retry(self, attempt: Callable[[], T]) -> T:
        backoff = _FIRST_WAIT
        for _ in range(self._attempts - 1):
            try:
                return attempt()
            except NoJwtError:
                asked = 0.0
            except ClientError as error:
                if not _is_worth_retrying(error):
                    raise
                asked = error.retry_after_seconds or 0
            time.sleep(asked + backoff * random.uniform(0.5, 1))
            backoff = min(2 * backoff, _MAX_WAIT)
        try:
            return attempt()
        except NoJwtError as error:
            failure = error.failure
        raise failure

    def _read_token(self) -> str:
        token = self._token() if callable(self._token) else self._token
        if not isinstance(token, str):
            raise ClientError("invalid_option", "the token is not set; check its environment variable")
        token = token.lstrip("\ufeff").strip()
        if not re.fullmatch(r"[!-~]+", token):
            raise ClientError("invalid_option", "the token is blank, or holds a character that no token has")
        return token

    def _send(self, url: str, headers: dict[str, str], body: bytes | None) -> Reply:
        headers = {**headers, "Want-Content-Digest": "sha-256=1"}
        try:
            return self._fetcher.fetch(url, headers, _MAX_REPLY_BYTES, body)
        except (OSError, HTTPException, ValueError) as error:
            # urllib wraps what goes wrong before the request is sent.
            if isinstance(getattr(error, "reason", error), TimeoutError):
                raise ClientError("timeout", f"no whole reply in {self._fetcher.timeout} s") from error
            raise ClientError("unreachable", f"no reply from the service: {_printable(str(error))}") from error


def _check_url(text: object, allow_http: bool) -> str:
    """Its errors leave the URL out, as it may hold a password."""
    try:
        url = urlsplit(text.strip() if isinstance(text, str) else "")
        host, _ = url.hostname, url.port
    except ValueError:
        host = None
    if not host:
        raise ClientError("invalid_option", "the service's URL is not a URL, such as https://keys.example.com")
    if "@" in url.netloc or url.query:
        raise ClientError("invalid_option", "the service's URL may hold no credentials and no query")
    if url.scheme == "https" or (url.scheme == "http" and (allow_http is True or is_loopback(host))):
        return f"{url.scheme}://{url.netloc}{url.path.rstrip('/')}"
    raise ClientError("invalid_option", "the service's URL must be https, unless it is loopback or allow_http is set")


def _digest(body: bytes) -> str:
    return f"sha-256=:{base64.b64encode(sha256(body).digest()).decode()}:"


def _accept(reply: Reply, parse: Callable[[bytes], T]) -> T:
    if not 200 <= reply.status <= 299:
        raise _refusal(reply)
    claimed = reply.headers.get("Content-Digest", "")
    if "sha-256=" in claimed and _digest(reply.body) not in claimed:
        raise ClientError("digest_mismatch", "the reply was altered on its way", reply.status)
    try:
        return parse(reply.body)
    except (ValueError, UnprovedError) as error:
        raise ClientError("bad_reply", f"the reply is unusable: {error}", reply.status) from error


def _refusal(reply: Reply) -> ClientError:
    retry_after = _read_retry_after(reply.headers.get("Retry-After", ""))
    match parse_object(reply.body):
        case {"code": "too_large", "detail": str(detail)}:
            return ClientError("too_large", _printable(detail), reply.status, retry_after)
        case _ if reply.status == 413:
            cause = "a proxy in front of the service answered 413, since the body is over its size limit"
            cure = "send less, or raise that limit (client_max_body_size in nginx)"
            return ClientError("bad_reply", f"{cause}; {cure}", reply.status, retry_after)
        case {"code": "not_found"}:
            pass  # Every route that is called here exists, so the URL is wrong.
        case {"code": str(code), "detail": str(detail)} if re.fullmatch(r"\w{1,64}", code, re.ASCII):
            return ClientError(code, _printable(detail), reply.status, retry_after)
        case {"error": "invalid_request" | "temporarily_unavailable" as code, "error_description": str(detail)}:
            # The exchange of a JWT words its errors as OAuth does (RFC 6749).
            return ClientError(code, _printable(detail), reply.status, retry_after)
    hint = "check that the URL names the service's main listener, with no /api and no redirect"
    return ClientError("bad_reply", f"the reply has status {reply.status}; {hint}", reply.status, retry_after)


def _printable(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text[:1000])


def _read_retry_after(text: str) -> float | None:
    """Read seconds, or a date."""
    if re.fullmatch(r"[0-9]+", text):
        return float(text)
    try:
        return max(parsedate_to_datetime(text).timestamp() - time.time(), 0)
    except (ValueError, OverflowError):
        return None


def _is_worth_retrying(error: ClientError) -> bool:
    if (error.retry_after_seconds or 0) > _MAX_RETRY_AFTER:
        return False
    return error.code in _RETRIED_CODES or error.status in _RETRIED_STATUSES

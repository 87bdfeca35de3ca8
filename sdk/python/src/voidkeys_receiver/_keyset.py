import math
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from urllib.parse import urlsplit
from urllib.request import OpenerDirector

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from ._errors import VerificationError, quote
from ._fetch import Fetcher
from ._kept import Kept
from ._keylist import KeptKey, KeyList, ListedKey, fetch_key_list, parse_key_list
from ._publickey import pinned_keys
from ._refresh import Refresher
from ._route import is_loopback

_REFETCH_BURST = 3
_REFETCH_EVERY = 10
_RETRY_AFTER = 10


class KeySet:
    """Follows a key list through rotations. Make one and share it: it is the cache.

    While fetches fail, a list is used for `max_stale_seconds` past its expiry. `timeout_seconds`
    limits one whole fetch, of the list or of a receipt. `allow_http` permits http:// to a host other
    than loopback. `opener`, from `urllib.request.build_opener`, makes the requests, for a proxy, roots
    or a client certificate of your own. By default the proxy variables are obeyed.
    """

    def __init__(
        self,
        url: str,
        *,
        max_stale_seconds: float = 86400,
        timeout_seconds: float = 5,
        allow_http: bool = False,
        opener: OpenerDirector | None = None,
        now: Callable[[], float] = time.time,
    ) -> None:
        self._start(_check_url(url, allow_http), max_stale_seconds, timeout_seconds, opener, now)

    @classmethod
    def from_list(cls, key_list: str | bytes | Mapping[str, object]) -> "KeySet":
        """Make a set that holds a saved key list, as JSON or parsed, and never fetches."""
        keys = cls.__new__(cls)
        keys._start(None, 0, 1, None, time.time)
        try:
            keys._adopt(parse_key_list(key_list), math.inf)
        except ValueError as error:
            raise VerificationError("invalid_key", f"the saved key list is unusable: {error}") from None
        return keys

    def _start(
        self, url: str | None, max_stale: float, timeout: float, opener: OpenerDirector | None, now: Callable[[], float]
    ) -> None:
        if not (isinstance(max_stale, (int, float)) and max_stale >= 0):
            raise VerificationError("invalid_option", "max_stale_seconds must be 0 or more")
        if not (isinstance(timeout, (int, float)) and 0 < timeout < math.inf):
            raise VerificationError("invalid_option", "timeout_seconds must be above 0")
        if not callable(now):
            raise VerificationError("invalid_option", "now must be a function that gives Unix seconds")
        if not (opener is None or isinstance(opener, OpenerDirector)):
            raise VerificationError("invalid_option", "opener must come from urllib.request.build_opener")
        self.url = url
        self._max_stale, self._fetcher, self._now = max_stale, Fetcher(timeout, opener), now
        # Guards all that follows. It is released during a fetch, so known keys never wait for one.
        self._state = threading.Condition(threading.Lock())
        self._keys: dict[str, ListedKey] = {}
        self._revoked: set[str] = set()  # only grows, so an old list from a cache cannot bring a key back
        self._kept: dict[str, KeptKey | None] = {}  # from the last list alone
        self._expires = self._last_fetch = self._retry_at = -math.inf
        self._bucket_full = -math.inf  # when the bucket of refetches will be full again
        self._fetching = False
        self._failure: Exception | None = None
        self._refresher: Refresher | None = None

    def refresh(self) -> bool:
        """Fetch the list now, and five more times over the next 90 seconds, since replicas and shared caches lag.

        Call it for a `voidkeys.key.revoked` event. However often it is called, it fetches at most once a second,
        and the later fetches keep no process alive. It waits for a fetch that began after the call, and returns
        False if that failed, or if the list is a saved one.
        """
        url = self.url
        if url is None:
            return False
        with self._state:
            if self._refresher is None:
                self._refresher = Refresher(
                    self._state, lambda: self._fetching, lambda: self._download(url, bypass_caches=True)
                )
            self._refresher.refresh()
            return self._failure is None

    def _find(self, key_id: str, signed_at: int | None) -> Ed25519PublicKey:
        with self._state:
            now = self._now()
            if now >= self._expires and (self._fetching or now >= self._last_fetch + 1):
                self._fetch(refetch=False)
            # A fetch that is under way may have begun before the key was made, so a miss outlasts it.
            if self._fetching and self._misses(key_id, signed_at):
                self._state.wait()
            if self._misses(key_id, signed_at):
                self._fetch(refetch=True)

            if key_id in self._revoked:
                raise VerificationError("revoked_key", f"the key {quote(key_id)} is revoked")
            self._require_usable()
            listed = self._keys.get(key_id)
        if listed is None:
            raise VerificationError("unknown_key", f"the key {quote(key_id)} is not in the key list")
        if not listed.covers(signed_at):
            raise VerificationError("key_outside_window", f"the key {quote(key_id)} was not in use at {signed_at}")
        return listed.key

    def _find_kept(self, key_id: str) -> Kept:
        """Return what is kept of a key that `_find` has just called revoked."""
        with self._state:
            listed = self._kept.get(key_id)
            if listed is None:
                message = f"the key {quote(key_id)} is revoked, and nothing that it signed is kept"
                raise VerificationError("revoked_key", message)
            # What is kept may since have been cut back, so a list that is too old vouches for none of it.
            self._require_usable()
        return Kept(key_id, listed, self.url, self._fetcher)

    def _require_usable(self) -> None:
        if not self._usable():
            why = quote(str(self._failure)) if self._failure else "it has expired"
            raise VerificationError("keys_unavailable", f"the key list cannot be fetched: {why}") from self._failure

    def _usable(self) -> bool:
        """A list serves for the second in which it cannot be fetched again, even with no max-age."""
        now = self._now()
        return now < self._expires + self._max_stale or (not self._failure and now < self._last_fetch + 1)

    def _misses(self, key_id: str, signed_at: int | None) -> bool:
        """Report whether a newer list could change a refusal."""
        listed = self._keys.get(key_id)
        return not (listed and listed.covers(signed_at)) and key_id not in self._revoked

    def _fetch(self, *, refetch: bool) -> None:
        """Fetch, or wait for the thread that does. A refetch is caused by a sender, and so is rationed."""
        if self._fetching:
            self._state.wait()
            return
        now = self._now()
        if self.url is None or now < self._retry_at:
            return
        if refetch:
            full = max(self._bucket_full, now) + _REFETCH_EVERY
            if full > now + _REFETCH_BURST * _REFETCH_EVERY:
                return
            self._bucket_full = full
        self._download(self.url, bypass_caches=refetch)

    def _download(self, url: str, *, bypass_caches: bool) -> None:
        now = self._now()
        self._fetching = True
        self._state.release()
        try:
            try:
                key_list, fresh_for = fetch_key_list(self._fetcher, url, bypass_caches=bypass_caches)
            finally:
                self._state.acquire()
                self._fetching, self._last_fetch = False, self._now()
                self._state.notify_all()
        except Exception as error:
            self._failure = error
            self._retry_at = self._now() + (_RETRY_AFTER if math.isfinite(self._expires) else 1)
        else:
            self._adopt(key_list, now + fresh_for)
            self._retry_at = -math.inf

    def _adopt(self, key_list: KeyList, expires: float) -> None:
        self._keys, self._expires, self._failure = key_list.keys, expires, None
        self._revoked.update(key_list.revoked)
        self._kept = key_list.revoked


def _check_url(text: object, allow_http: bool) -> str:
    try:
        url = urlsplit(text.strip() if isinstance(text, str) else "")
        host, _ = url.hostname, url.port
    except ValueError:
        host = None
    if not host:
        raise VerificationError("invalid_key", "the key list URL is not a URL, such as https://HOST/api/keys")
    if "@" in url.netloc:
        raise VerificationError("invalid_key", "the key list URL holds credentials; the list is public and needs none")
    if url.scheme == "https" or (url.scheme == "http" and (allow_http is True or is_loopback(host))):
        return url.geturl()
    raise VerificationError("invalid_key", "the key list URL must be https, unless it is loopback or allow_http is set")


Keys = KeySet | str | Sequence[str]
TrustedKeys = KeySet | tuple[Ed25519PublicKey, ...]


def read_keys(keys: object) -> TrustedKeys:
    return keys if isinstance(keys, KeySet) else pinned_keys(keys)


def is_signed(keys: TrustedKeys, key_id: str, signed_at: int | None, message: bytes, signature: bytes) -> bool:
    """Pinned keys have no ids or windows, so each is tried. A snapshot has no `signed_at`."""
    for key in (keys._find(key_id, signed_at),) if isinstance(keys, KeySet) else keys:
        try:
            key.verify(signature, message)
        except InvalidSignature:
            continue
        return True
    return False

import codecs
import threading
import time
import urllib.error
import urllib.request
from concurrent import futures
from contextlib import AbstractContextManager
from dataclasses import dataclass
from email.message import Message
from http.client import HTTPResponse
from typing import cast

from ._encoding import decompress
from ._pool import send


@dataclass(frozen=True)
class Reply:
    status: int
    headers: Message
    body: bytes


@dataclass(frozen=True)
class Fetcher:
    """Makes the requests of a key set or a client."""

    timeout: float
    opener: urllib.request.OpenerDirector | None = None

    def fetch(self, url: str, headers: dict[str, str], max_bytes: int, content: bytes | None = None) -> Reply:
        """GET, or POST the content, and read a whole reply within the limits.

        What a redirect leads to is never returned.
        """
        result: futures.Future[Reply] = futures.Future()

        def download() -> None:
            try:
                result.set_result(self._download(url, headers, max_bytes, content))
            except Exception as error:
                result.set_exception(error)

        # A socket's timeout covers neither name lookup nor a reply that trickles, so a thread does the waiting.
        threading.Thread(target=download, name="voidkeys fetch", daemon=True).start()
        try:
            return result.result(self.timeout)
        except futures.TimeoutError:
            raise TimeoutError(f"no whole reply in {self.timeout} s") from None

    def _download(self, url: str, headers: dict[str, str], max_bytes: int, content: bytes | None) -> Reply:
        deadline = time.monotonic() + self.timeout
        request = urllib.request.Request(url, content, {"User-Agent": "voidkeys-receiver", "Accept-Encoding": "gzip"})
        for name, value in headers.items():
            request.add_unredirected_header(name, value)  # A caller's opener may follow a redirect, but with no token.
        with self._open(request) as response:
            body = bytearray()
            while chunk := response.read1(1 << 16):
                body += chunk
                if len(body) > max_bytes:
                    raise ValueError(f"the reply is over {max_bytes >> 10} KiB")
                if time.monotonic() > deadline:
                    raise TimeoutError
            # This is what Content-Length promised and never came, of which read1 says nothing.
            if getattr(response, "length", 0):
                raise ConnectionError("the reply was cut short")
            encoding = ",".join(response.headers.get_all("Content-Encoding", []))
            plain = decompress(bytes(body), encoding, max_bytes)
            return Reply(response.status, response.headers, plain.removeprefix(codecs.BOM_UTF8))

    def _open(self, request: urllib.request.Request) -> AbstractContextManager[HTTPResponse]:
        if self.opener is None:
            return send(request, self.timeout)
        try:
            response = self.opener.open(request, timeout=self.timeout)
        except urllib.error.HTTPError as refusal:  # how an opener gives any status but 2xx
            response = refusal
        if response.url != request.full_url:
            response.close()
            raise ValueError("the reply is a redirect")
        return cast(HTTPResponse, response)

"""Keeps connections open between requests, which urllib cannot do. All clients and key sets share them."""

import atexit
import contextlib
import functools
import os
import ssl
import threading
import time
from collections.abc import Iterator
from http.client import HTTPConnection, HTTPResponse, HTTPSConnection
from typing import NamedTuple
from urllib.request import Request

from ._route import Route, route_to

# Gateways drop idle connections without a word after a minute or more, and a request on one would hang.
_MAX_IDLE_SECONDS = 30


class _Idle(NamedTuple):
    route: Route
    connection: HTTPConnection
    since: float  # by the wall clock, which keeps running while a machine is suspended


class _Pool:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._idle: list[_Idle] = []  # the oldest first

    def take(self, route: Route) -> HTTPConnection | None:
        with self._lock:
            while self._idle and time.time() - self._idle[0].since > _MAX_IDLE_SECONDS:
                self._idle.pop(0).connection.close()
            for place in reversed(range(len(self._idle))):
                if self._idle[place].route == route:
                    return self._idle.pop(place).connection
        return None

    def put(self, route: Route, connection: HTTPConnection) -> None:
        with self._lock:
            self._idle.append(_Idle(route, connection, time.time()))

    def reset(self) -> None:
        """Close all, without the lock: after a fork, the thread that held it is gone."""
        idle, self._idle = self._idle, []
        self._lock = threading.Lock()
        for kept in idle:
            kept.connection.close()


_POOL = _Pool()
atexit.register(_POOL.reset)
if hasattr(os, "register_at_fork"):  # Two processes on one connection would read each other's replies.
    os.register_at_fork(after_in_child=_POOL.reset)


@contextlib.contextmanager
def send(request: Request, timeout: float) -> Iterator[HTTPResponse]:
    """Make a request that is safe to repeat, and follow no redirect. The caller reads the whole reply, or raises."""
    route = route_to(request.full_url)
    kept = _POOL.take(route)
    connection = kept or _new_connection(route)
    try:
        try:
            response = _exchange(connection, route, request, timeout)
        except (ConnectionError, ssl.SSLError):
            if not kept:
                raise
            connection.close()  # The other end closed it while it was idle.
            response = _exchange(connection, route, request, timeout)
        with response:
            yield response
    except BaseException as error:
        connection.close()
        if isinstance(error, ssl.SSLCertVerificationError):
            _tls_context.cache_clear()  # The roots may have been renewed.
        raise
    # After a status such as 103 the real reply is still to come, and would pass for that of the next request.
    if connection.sock and response.status >= 200:
        _POOL.put(route, connection)
    else:
        connection.close()


@functools.cache
def _tls_context() -> ssl.SSLContext:
    """Reading the roots takes far longer than a request does."""
    return ssl.create_default_context()


def _new_connection(route: Route) -> HTTPConnection:
    if not route.secure:
        return HTTPConnection(route.address)
    connection = HTTPSConnection(route.address, context=_tls_context())
    if route.tunnel_to:
        connection.set_tunnel(route.tunnel_to, headers=dict(route.proxy_headers))
    return connection


def _exchange(connection: HTTPConnection, route: Route, request: Request, timeout: float) -> HTTPResponse:
    connection.timeout = timeout
    if connection.sock:
        connection.sock.settimeout(timeout)
    else:
        connection.connect()
    target, headers = request.selector, dict(request.header_items())
    if route.forwarded:
        target = f"http://{request.host}{request.selector}"
        headers.update(route.proxy_headers)
    # A server that refuses a large body hangs up before the end of it, and its reply says why.
    with contextlib.suppress(ConnectionError, ssl.SSLEOFError):
        connection.request(request.get_method(), target, request.data, headers)
    return connection.getresponse()

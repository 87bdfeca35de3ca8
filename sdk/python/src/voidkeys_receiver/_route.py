"""Chooses between a direct connection and the proxy that the environment names."""

import base64
import ipaddress
from typing import NamedTuple
from urllib.parse import unquote, urlsplit
from urllib.request import getproxies, proxy_bypass


class Route(NamedTuple):
    address: str  # the host and port to connect to
    secure: bool
    tunnel_to: str = ""  # where a proxy is asked to lead the connection
    forwarded: bool = False  # whether a proxy is given each request
    proxy_headers: tuple[tuple[str, str], ...] = ()


def route_to(url: str) -> Route:
    target = urlsplit(url)
    secure = target.scheme == "https"
    # Plain HTTP is trusted on loopback only because it never leaves the machine.
    proxy = getproxies().get(target.scheme) if secure or not is_loopback(target.hostname or "") else None
    if not proxy or proxy_bypass(target.netloc):
        return Route(target.netloc, secure)

    # urlsplit would misread a password that holds a slash.
    scheme, _, rest = proxy.strip().rpartition("://")
    credentials, _, location = rest.rpartition("@")
    address = location.partition("/")[0]
    if scheme.lower() not in ("", "http", "https"):
        raise ValueError(f"{target.scheme.upper()}_PROXY is not an http:// URL; for another kind of proxy, pass opener")
    basic = base64.b64encode(unquote(credentials).encode()).decode()
    headers = (("Proxy-Authorization", f"Basic {basic}"),) if credentials else ()
    if secure:
        return Route(address, secure, tunnel_to=target.netloc, proxy_headers=headers)
    return Route(address, scheme.lower() == "https", forwarded=True, proxy_headers=headers)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"

import zlib

_GZIP = 16 + zlib.MAX_WBITS
_BARE_DEFLATE = -zlib.MAX_WBITS
_MAX_CODINGS = 5


def decompress(body: bytes, content_encoding: str, max_bytes: int) -> bytes:
    """Undo a Content-Encoding, which a CDN may apply unasked, or raise ValueError."""
    codings = content_encoding.lower().replace(",", " ").split()
    if len(codings) > _MAX_CODINGS:
        raise ValueError("the reply is compressed too many times over")
    for coding in reversed(codings):
        if not body:
            break
        if coding in ("gzip", "x-gzip"):
            body = _inflate(body, _GZIP, max_bytes)
        elif coding == "deflate":
            body = _inflate(body, zlib.MAX_WBITS if _has_zlib_header(body) else _BARE_DEFLATE, max_bytes)
        elif coding in ("br", "zstd"):
            raise ValueError(f"the reply is compressed with {coding}, which was not asked for; have it sent as gzip")
        # Any other is "identity" or a slip such as "utf-8", which HTTP clients pass over.
    return body


def _has_zlib_header(data: bytes) -> bool:
    """Some servers leave it out."""
    return data[0] & 0x0F == zlib.DEFLATED and int.from_bytes(data[:2], "big") % 31 == 0


def _inflate(data: bytes, container: int, max_bytes: int) -> bytes:
    plain = bytearray()
    while True:
        stream = zlib.decompressobj(container)
        try:
            plain += stream.decompress(data, max_bytes + 1 - len(plain))
        except zlib.error:
            raise ValueError("the reply's compression is damaged") from None
        if len(plain) > max_bytes:
            raise ValueError(f"the reply is over {max_bytes >> 10} KiB")
        if not stream.eof:
            raise ValueError("the reply was cut short")
        data = stream.unused_data
        if not data.startswith(b"\x1f\x8b"):  # with which a further member of a gzip file begins
            return bytes(plain)

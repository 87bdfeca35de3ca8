import base64
import hashlib
import hmac
import json
import re
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, NoReturn

from ._errors import VerificationError
from ._headers import ED25519, FORMATS, KEY_ID, QUORVYN, STANDARD_ID, Format, Headers, one, signed_headers
from ._input import RawBytes, raw_bytes, read_secrets
from ._keyset import Keys, TrustedKeys, is_signed, read_keys
from ._replay import TOLERANCE, MemoryReplayStore, ReplayStore
from ._snapshot import verify_attached
from ._standard import check_standard, standard_keys

_HMAC_HEX = re.compile(r"[0-9a-f]{64}")
# The last character of 64 bytes has four spare bits, which must be zero.
_ED25519_BASE64URL = re.compile(r"[A-Za-z0-9_-]{85}[AQgw]")

# None is not the default for what decides the checks, so that an unset environment variable cannot turn one off.
_OMITTED: Any = object()
_PROCESS_STORE = MemoryReplayStore()


@dataclass(slots=True)
class Webhook:
    """A verified delivery. `Event` describes `event`. `snapshot` is None if none is attached or no keys were given."""

    event: dict[str, Any]
    format: Format
    timestamp: int
    snapshot: bytes | None


def verify_webhook(
    *,
    headers: Headers,
    body: RawBytes,
    secret: str | Sequence[str] = _OMITTED,
    keys: Keys = _OMITTED,
    format: Format = _OMITTED,
    webhook_id: str = _OMITTED,
    replay_store: ReplayStore | None = None,
    max_body_bytes: int = 16 << 20,
    now: Callable[[], float] = time.time,
) -> Webhook:
    """Verify a delivery, once, or raise VerificationError.

    With `secret`, the HMAC is required. With `keys`, a quorvyn request needs its Ed25519 header, and
    any snapshot is verified. `format` and `webhook_id` name the only ones to accept. The standard
    format is accepted only if it is named, and with `keys` so is quorvyn. With no `secret`, `webhook_id` is required.
    """
    body = raw_bytes(body, "body")
    secrets = None if secret is _OMITTED else read_secrets(secret)
    trusted = None if keys is _OMITTED else read_keys(keys)
    store = _PROCESS_STORE if replay_store is None else replay_store
    if not secrets and not trusted:
        raise VerificationError("invalid_option", "pass secret, keys or both")
    _check_options(format, webhook_id, store, max_body_bytes, now)
    if not secrets and (format != "quorvyn" or webhook_id is _OMITTED):
        raise VerificationError(
            "invalid_option",
            'with no secret, pass format="quorvyn" and webhook_id; '
            "the other formats need a secret, and without the id a delivery to another endpoint would pass",
        )
    standard = standard_keys(secrets) if secrets and format == "standard" else None
    signed = signed_headers(headers)
    if len(body) > max_body_bytes:
        raise VerificationError("body_too_large", f"the body is over {max_body_bytes} bytes (max_body_bytes)")

    if format is _OMITTED:
        format = "void" if QUORVYN.isdisjoint(signed) else "quorvyn"
        if trusted and format == "quorvyn":
            raise VerificationError(
                "missing_header",
                "the request has quorvyn headers, and with keys the default format is void; "
                'for a quorvyn endpoint, pass format="quorvyn"',
            )
    time_name, hmac_name, prefix = FORMATS[format]
    time_text = one(signed, time_name)
    delivery_id = one(signed, STANDARD_ID) if standard else ""
    hmac_text = one(signed, hmac_name) if secrets else ""
    ed25519 = (one(signed, ED25519), one(signed, KEY_ID)) if trusted and format == "quorvyn" else None

    if not (len(time_text) <= 12 and time_text.isascii() and time_text.isdigit()):
        raise VerificationError("invalid_timestamp", "the timestamp is not whole Unix seconds")
    timestamp = int(time_text)
    _check_age(timestamp, now())

    message = f"{time_text}.".encode() + body
    if standard:
        message = f"{delivery_id}.".encode(errors="replace") + message
        check_standard(hmac_text, delivery_id, standard, message)
    elif secrets:
        _check_hmac(hmac_name, prefix, hmac_text, secrets, message)
    if trusted and ed25519:
        _check_ed25519(*ed25519, trusted, timestamp, message)

    event = _parse_event(body)
    if webhook_id is not _OMITTED and event.get("webhookId") != webhook_id:
        raise VerificationError("wrong_endpoint", "the event's webhookId is not this endpoint's")
    document = event.get("document")
    snapshot = verify_attached(document, trusted) if isinstance(document, dict) else None

    _check_replay(store, message, timestamp)
    # During a slow key fetch, an earlier copy's id may have expired from the store.
    _check_age(timestamp, now())
    return Webhook(event, format, timestamp, snapshot)


def _check_options(format: object, webhook_id: object, store: object, max_body_bytes: object, now: object) -> None:
    if format not in (_OMITTED, "void", "quorvyn", "standard"):
        raise VerificationError("invalid_option", 'format must be "void", "quorvyn" or "standard"')
    if webhook_id is not _OMITTED and not (isinstance(webhook_id, str) and webhook_id):
        raise VerificationError("invalid_option", "webhook_id must be an id; check its environment variable")
    if not hasattr(store, "add"):
        raise VerificationError("invalid_option", "replay_store must have an add method")
    if not isinstance(max_body_bytes, int) or max_body_bytes < 1:
        raise VerificationError("invalid_option", "max_body_bytes must be a whole number above 0")
    if not callable(now):
        raise VerificationError("invalid_option", "now must be a function that gives Unix seconds")


def _check_age(timestamp: int, now: float) -> None:
    age = int(now) - timestamp
    if age > TOLERANCE:
        raise VerificationError("stale_timestamp", f"the timestamp is {age} s old, over {TOLERANCE}; check the clocks")
    if -age > TOLERANCE:
        raise VerificationError(
            "future_timestamp", f"the timestamp is {-age} s ahead, over {TOLERANCE}; check the clocks"
        )


def _check_hmac(name: str, prefix: str, header: str, secrets: list[bytes], message: bytes) -> None:
    # compare_digest takes only ASCII. A header that matches is well formed, so the shape is judged last.
    if header.isascii():
        for secret in secrets:
            if hmac.compare_digest(prefix + hmac.digest(secret, message, "sha256").hex(), header):
                return
    if not header.startswith(prefix) or not _HMAC_HEX.fullmatch(header, len(prefix)):
        raise VerificationError("malformed_signature", f"{name} is not {prefix} and 64 lower-case hex digits")
    raise VerificationError("bad_signature", f"{name} does not match; check the secret, and that the body is raw")


def _check_ed25519(header: str, key_id: str, keys: TrustedKeys, signed_at: int, message: bytes) -> None:
    if not _ED25519_BASE64URL.fullmatch(header):
        raise VerificationError("malformed_signature", f"{ED25519} is not 64 bytes in unpadded base64url")
    if not is_signed(keys, key_id, signed_at, message, base64.urlsafe_b64decode(header + "==")):
        raise VerificationError("bad_signature", f"{ED25519} does not match; check the key, and that the body is raw")


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not JSON")


def _read_integer(digits: str) -> int | Decimal:
    try:
        return int(digits)
    except ValueError:  # int takes only 4,300 digits, and a producer may send more
        return Decimal(digits)


_JSON = json.JSONDecoder(parse_constant=_refuse_constant, parse_int=_read_integer)


def _parse_event(body: bytes) -> dict[str, Any]:
    try:
        event = _JSON.decode(body.decode())
    except (ValueError, RecursionError):
        raise VerificationError("invalid_json", "the body is not JSON in UTF-8") from None
    if not isinstance(event, dict):
        raise VerificationError("invalid_json", "the body is not a JSON object")
    return event


def _check_replay(store: ReplayStore, message: bytes, timestamp: int) -> None:
    try:
        is_new = store.add(hashlib.sha256(message).hexdigest(), timestamp + TOLERANCE + 1)
    except Exception as error:
        raise VerificationError("replay_store_failed", "the replay store failed") from error
    if is_new is False:
        raise VerificationError("replay", "this signed request was already accepted")
    if is_new is not True:
        raise VerificationError("replay_store_failed", "the replay store's add must answer True or False")

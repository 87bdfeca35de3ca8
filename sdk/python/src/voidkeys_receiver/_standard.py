"""Standard Webhooks 1.0, where it differs from the other formats."""

import base64
import hmac
import re

from ._errors import VerificationError
from ._headers import FORMATS, STANDARD_ID

_SECRET = re.compile(rb"whsec_(?=.)(?:[A-Za-z0-9+/]{4})*(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?")
# The last character of 32 bytes has two spare bits, which must be zero.
_SIGNATURE = re.compile(r"v1,[A-Za-z0-9+/]{42}[AEIMQUYcgkosw048]=")


def standard_keys(secrets: list[bytes]) -> list[bytes]:
    """Decode secrets, as this format alone does."""
    if not all(map(_SECRET.fullmatch, secrets)):
        raise VerificationError("invalid_secret", 'a secret for the standard format is "whsec_" and padded base64')
    return [base64.b64decode(secret.removeprefix(b"whsec_")) for secret in secrets]


def check_standard(header: str, delivery_id: str, keys: list[bytes], message: bytes) -> None:
    """Pass if any signature matches any key. There are two while a secret changes."""
    _, name, prefix = FORMATS["standard"]
    # With a dot in the id, the same signed bytes could be split into another timestamp and body.
    if "." in delivery_id:
        raise VerificationError("malformed_signature", f"{STANDARD_ID} has a dot")
    given = [base64.b64decode(entry.removeprefix(prefix)) for entry in header.split(" ") if _SIGNATURE.fullmatch(entry)]
    if not given:
        raise VerificationError("malformed_signature", f'{name} has no "{prefix}" and 32 bytes in padded base64')
    for key in keys:
        expected = hmac.digest(key, message, "sha256")
        if any(hmac.compare_digest(mac, expected) for mac in given):
            return
    raise VerificationError("bad_signature", f"{name} does not match; check the secret, and that the body is raw")

// Standard Webhooks 1.0, where it differs from the other formats.
import { createHmac, timingSafeEqual } from "node:crypto";
import { VerificationError } from "./errors.js";
import { FORMATS, STANDARD_ID } from "./headers.js";

const SECRET = /^whsec_(?=.)(?:[A-Za-z0-9+/]{4})*(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?$/;
// The last character of 32 bytes has two spare bits, which must be zero.
const SIGNATURE = /^v1,[A-Za-z0-9+/]{42}[AEIMQUYcgkosw048]=$/;

/**
 * Decodes secrets, as this format alone does.
 * @param {string[]} secrets
 */
export function standardKeys(secrets) {
  if (!secrets.every((secret) => SECRET.test(secret))) {
    throw new VerificationError("invalid_secret", 'a secret for the standard format is "whsec_" and padded base64');
  }
  return secrets.map((secret) => Buffer.from(secret.slice("whsec_".length), "base64"));
}

/**
 * Passes if any signature matches any key. There are two while a secret changes.
 * @param {string} header
 * @param {string} id
 * @param {Buffer[]} keys
 * @param {Uint8Array} message
 */
export function checkStandard(header, id, keys, message) {
  const { hmac: name, prefix } = FORMATS.standard;
  // With a dot in the id, the same signed bytes could be split into another timestamp and body.
  if (id.includes(".")) throw new VerificationError("malformed_signature", `${STANDARD_ID} has a dot`);
  const entries = header.split(" ").filter((entry) => SIGNATURE.test(entry));
  if (entries.length === 0) {
    throw new VerificationError("malformed_signature", `${name} has no "${prefix}" and 32 bytes in padded base64`);
  }
  const given = entries.map((entry) => Buffer.from(entry.slice(prefix.length), "base64"));
  for (const key of keys) {
    const expected = createHmac("sha256", key).update(message).digest();
    if (given.some((mac) => timingSafeEqual(mac, expected))) return;
  }
  throw new VerificationError("bad_signature", `${name} does not match; check the secret, and that the body is raw`);
}

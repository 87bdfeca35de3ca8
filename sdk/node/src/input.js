import { types } from "node:util";
import { VerificationError } from "./errors.js";

export { isObject, parseObject } from "./rules/values.js";

/**
 * @param {unknown} value
 * @returns {Uint8Array | null} null unless the value is bytes or text
 */
export function asBytes(value) {
  if (types.isUint8Array(value)) return value;
  if (typeof value === "string") return Buffer.from(value);
  return types.isAnyArrayBuffer(value) ? new Uint8Array(value) : null;
}

/**
 * @param {unknown} value
 * @param {string} name of the option
 */
export function rawBytes(value, name) {
  const bytes = asBytes(value);
  if (bytes) return bytes;
  const found = value == null ? "missing" : "a parsed object or other value";
  throw new VerificationError(
    "body_not_raw",
    `${name} is ${found}; pass the raw bytes as they arrived (in Express, use express.raw, not express.json)`,
  );
}

/**
 * @param {unknown} text
 * @returns {Buffer | null} null unless the text is padded standard base64, spelled as an encoder writes it
 */
export function fromBase64(text) {
  if (typeof text !== "string") return null;
  // Buffer skips what it cannot decode, so only a round trip shows that the text was base64.
  const bytes = Buffer.from(text, "base64");
  return bytes.toString("base64") === text ? bytes : null;
}

/**
 * @param {unknown} secret
 * @returns {string[]}
 */
export function readSecrets(secret) {
  const secrets = Array.isArray(secret) ? secret : [secret];
  if (secrets.length === 0) throw new VerificationError("invalid_secret", "the list of secrets is empty");
  return secrets.map((text) => {
    if (typeof text !== "string") {
      const found = text == null ? "not set; check its environment variable" : "not text; pass it as a string";
      throw new VerificationError("invalid_secret", `the secret is ${found}`);
    }
    const trimmed = text.trim(); // which takes a BOM too
    if (!trimmed) throw new VerificationError("invalid_secret", "the secret is blank; pass the endpoint's secret");
    return trimmed;
  });
}

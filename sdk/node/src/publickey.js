import { createPublicKey } from "node:crypto";
import { VerificationError } from "./errors.js";
import { isSpki } from "./rules/keylist.js";

/** @import { KeyObject } from "node:crypto" */

const RAW = /^[\w-]{43}$/;

/** @type {[RegExp, string][]} */
const MISTAKES = [
  [/^[[{]/, "looks like a JWK or other JSON (a saved key list goes to KeySet.fromList)"],
  [/^https?:/i, "looks like a URL (which goes to new KeySet)"],
  [/PRIVATEKEY|^MC4CAQAw|^[\w+/-]{86}(==)?$/, "looks like a private key, which a receiver must not hold"],
  [/-----BEGIN/, "looks like PEM (keep only the text between its BEGIN and END lines)"],
  [/^(0x)?[0-9a-f]{64,}$/i, "looks like hex"],
  [/^[A-Za-z0-9+/]{43}=?$/, "looks like a raw key in standard base64"],
];

/** @param {string} text that isSpki accepts */
export function importSpki(text) {
  return createPublicKey({ key: Buffer.from(text, "base64"), format: "der", type: "spki" });
}

/** @param {string} problem */
function invalidKey(problem) {
  return new VerificationError(
    "invalid_key",
    `the public key ${problem}; pass the key list's publicKey (SPKI in base64), or the raw key in base64url`,
  );
}

/** @param {string} text */
function parse(text) {
  if (RAW.test(text)) return createPublicKey({ key: { kty: "OKP", crv: "Ed25519", x: text }, format: "jwk" });
  if (isSpki(text)) return importSpki(text);
  throw invalidKey(MISTAKES.find(([looks]) => looks.test(text))?.[1] ?? "has the wrong length or is not Ed25519");
}

// Callers pass the same text with every request, and importing a key costs about as much as using it.
/** @type {Map<string, KeyObject[]>} */
const parsed = new Map();
const MAX_PARSED = 256;

/**
 * @param {unknown} text
 * @returns {KeyObject[]}
 */
function parseAll(text) {
  if (text == null) throw invalidKey("is not set (check its environment variable)");
  if (typeof text !== "string") throw invalidKey("is not text, but a JWK, a URL or another object");
  let keys = parsed.get(text);
  if (!keys) {
    const parts = text.replace(/\s/g, "").split(",").filter(Boolean);
    if (parts.length === 0) throw invalidKey("is blank");
    keys = parts.map(parse);
    if (parsed.size >= MAX_PARSED) parsed.clear();
    parsed.set(text, keys);
  }
  return keys;
}

/** @param {unknown} keys one text or a list */
export function pinnedKeys(keys) {
  if (!Array.isArray(keys)) return parseAll(keys);
  if (keys.length === 0) throw invalidKey("list is empty");
  return keys.flatMap(parseAll);
}

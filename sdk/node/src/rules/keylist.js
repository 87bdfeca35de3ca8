import { isException } from "./exceptions.js";
import { decodeHash } from "./receipt.js";
import { isObject, isWholeNumber } from "./values.js";

/**
 * @import { Exception } from "./exceptions.js"
 * @import { Tree } from "./receipt.js"
 * @typedef {{ trees: Tree[], exceptions: Exception[] }} Keeping It has one or two trees, the larger first.
 */

/**
 * @template Key
 * @typedef {object} KeyList
 * @property {Map<string, { key: Key, from: number, until: number }>} keys
 * @property {Map<string, (Keeping & { key: Key }) | null>} revoked
 */

// The first 16 characters are the DER that says "Ed25519 public key".
const SPKI = /^MCowBQYDK2VwAyEA[A-Za-z0-9+/]{43}=$/;
const RFC3339 = /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)$/;

/**
 * @param {unknown} text
 * @returns {text is `MCow${string}`} true for an Ed25519 key as the key list writes it
 */
export function isSpki(text) {
  return typeof text === "string" && SPKI.test(text);
}

/** @param {unknown} time */
export function seconds(time) {
  return typeof time === "string" && RFC3339.test(time) ? Date.parse(time) / 1000 : Number.NaN;
}

/** @param {unknown} list */
function entries(list) {
  return Array.isArray(list) ? list.filter(isObject) : [];
}

/**
 * Entries that cannot be read are skipped, so that a new algorithm breaks no receiver.
 * @template Key
 * @param {unknown} source the bytes of JSON, or what it parses to
 * @param {(spki: string) => Key} importKey
 * @returns {KeyList<Key>}
 */
export function readKeyList(source, importKey) {
  let list = source;
  try {
    if (ArrayBuffer.isView(source)) list = JSON.parse(new TextDecoder().decode(source));
  } catch {
    // The parser's own message would quote the text, which may be a secret passed by mistake.
    throw new Error("it is not JSON");
  }
  if (!isObject(list) || !Array.isArray(list.keys)) throw new Error('it has no "keys" array');
  if (entries(list.keys).some(({ keyId, kty }) => typeof keyId !== "string" && kty != null)) {
    throw new Error("it is a JWKS, which has no windows or revocations; use the key list at /api/keys");
  }

  const keys = new Map();
  for (const { keyId, algorithm, publicKey, validFrom, validUntil } of entries(list.keys)) {
    const key = algorithm === "ed25519" && isSpki(publicKey) && importKey(publicKey);
    const from = seconds(validFrom);
    const until = validUntil == null ? Number.POSITIVE_INFINITY : seconds(validUntil);
    if (key && typeof keyId === "string" && !Number.isNaN(from + until)) keys.set(keyId, { key, from, until });
  }
  const revoked = new Map();
  for (const entry of entries(list.revoked)) {
    if (typeof entry.keyId === "string") revoked.set(entry.keyId, keptKey(entry, importKey));
  }
  return { keys, revoked };
}

/**
 * Gives null if nothing is kept. A "kept" or a "keptLater" that cannot be read keeps nothing.
 * @template Key
 * @param {Record<string, unknown>} entry of the revoked keys
 * @param {(spki: string) => Key} importKey
 */
function keptKey({ algorithm, publicKey, kept, keptLater }, importKey) {
  const key = algorithm === "ed25519" && isSpki(publicKey) && importKey(publicKey);
  const later = readKeptLater(keptLater);
  const trees = [later?.tree, readTree(kept)].filter((tree) => tree != null);
  return key && trees.length > 0 ? { key, trees, exceptions: later?.exceptions ?? [] } : null;
}

/**
 * Accepts all of it or none, since what it does not know may withdraw something.
 * @param {unknown} value
 */
function readKeptLater(value) {
  if (!isObject(value) || Object.keys(value).length !== 3) return null;
  const tree = readTree(value);
  const { except } = value;
  if (!tree || !Array.isArray(except) || !except.every(isException)) return null;
  return { tree, exceptions: structuredClone(except) }; // A list that was passed as an object is still the caller's.
}

/**
 * @param {unknown} value
 * @returns {Tree | null}
 */
function readTree(value) {
  if (!isObject(value)) return null;
  const root = decodeHash(value.root);
  const { size } = value;
  return root && isWholeNumber(size) && size > 0 ? { size, root } : null;
}

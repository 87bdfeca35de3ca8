import { isException } from "./exceptions.js";
import { get } from "./fetch.js";
import { asBytes, isObject, isWholeNumber } from "./input.js";
import { fromSpki } from "./publickey.js";
import { decodeHash } from "./receipt.js";

/**
 * @import { Exception } from "./exceptions.js"
 * @import { Tree } from "./receipt.js"
 * @typedef {{ key: import("node:crypto").KeyObject, from: number, until: number }} ListedKey
 * @typedef {{ key: import("node:crypto").KeyObject, trees: Tree[], exceptions: Exception[] }} KeptKey
 *   It has one or two trees, and receipts are fetched for the first.
 * @typedef {{ keys: Map<string, ListedKey>, revoked: Map<string, KeptKey | null> }} KeyList
 */

const MAX_BYTES = 4 << 20;
const DEFAULT_MAX_AGE = 3600;
const LONGEST_MAX_AGE = 86400;
const RFC3339 = /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)$/;

/** @param {unknown} time */
function seconds(time) {
  return typeof time === "string" && RFC3339.test(time) ? Date.parse(time) / 1000 : Number.NaN;
}

/** @param {unknown} list */
function entries(list) {
  return Array.isArray(list) ? list.filter(isObject) : [];
}

/**
 * Entries that cannot be read are skipped, so that a new algorithm breaks no receiver.
 * @param {unknown} source JSON, or what it parses to
 * @returns {KeyList}
 */
export function parseKeyList(source) {
  const bytes = asBytes(source);
  let list = source;
  try {
    if (bytes) list = JSON.parse(new TextDecoder().decode(bytes));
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
    const key = algorithm === "ed25519" && fromSpki(publicKey);
    const from = seconds(validFrom);
    const until = validUntil == null ? Number.POSITIVE_INFINITY : seconds(validUntil);
    if (key && typeof keyId === "string" && !Number.isNaN(from + until)) keys.set(keyId, { key, from, until });
  }
  const revoked = new Map();
  for (const entry of entries(list.revoked)) {
    if (typeof entry.keyId === "string") revoked.set(entry.keyId, keptKey(entry));
  }
  return { keys, revoked };
}

/**
 * @param {Record<string, unknown>} entry of the revoked keys
 * @returns {KeptKey | null} null if nothing is kept. A "kept" or a "keptLater" that cannot be read keeps nothing.
 */
function keptKey({ algorithm, publicKey, kept, keptLater }) {
  const key = algorithm === "ed25519" && fromSpki(publicKey);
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

/** @param {import("./fetch.js").Reply["headers"]} headers */
function freshness(headers) {
  const maxAge = /(?:^|[\s,])max-age="?(\d+)/i.exec(headers.get("cache-control") ?? "")?.[1] ?? DEFAULT_MAX_AGE;
  const age = /^\d{1,12}$/.exec(headers.get("age") ?? "")?.[0] ?? 0;
  return Math.max(0, Math.min(Number(maxAge) - Number(age), LONGEST_MAX_AGE));
}

/**
 * @param {import("./fetch.js").Client} client
 * @param {string} url
 * @param {boolean} bypassCaches
 */
export async function fetchKeyList(client, url, bypassCaches) {
  const headers = { accept: "application/json", ...(bypassCaches && { "cache-control": "no-cache" }) };
  const reply = await get(client, url, { headers, maxBytes: MAX_BYTES });
  if (reply.status !== 200) throw new Error(`the reply has status ${reply.status}`);
  return { list: parseKeyList(reply.body), freshFor: freshness(reply.headers) };
}

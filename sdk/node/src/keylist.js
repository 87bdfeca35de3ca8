import { get } from "./fetch.js";
import { asBytes } from "./input.js";
import { importSpki } from "./publickey.js";
import { readKeyList } from "./rules/keylist.js";

/**
 * @import { KeyObject } from "node:crypto"
 * @typedef {{ key: KeyObject, from: number, until: number }} ListedKey
 * @typedef {import("./rules/keylist.js").Keeping & { key: KeyObject }} KeptKey
 * @typedef {import("./rules/keylist.js").KeyList<KeyObject>} KeyList
 */

const MAX_BYTES = 4 << 20;
const DEFAULT_MAX_AGE = 3600;
const LONGEST_MAX_AGE = 86400;

/** @param {unknown} source JSON, or what it parses to */
export function parseKeyList(source) {
  return readKeyList(asBytes(source) ?? source, importSpki);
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

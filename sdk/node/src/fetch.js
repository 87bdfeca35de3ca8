import { once } from "node:events";

/**
 * @import { Fetch, FetchResponse } from "../index.js"
 * @typedef {{ fetch: Fetch, timeoutSeconds: number }} Client how a key set fetches its list and its receipts
 * @typedef {{ status: number, headers: FetchResponse["headers"], body: Buffer }} Reply
 */

const BOM = Buffer.from("\ufeff");
const CLOSED = new Set(["ECONNRESET", "EPIPE", "UND_ERR_SOCKET"]);

/**
 * Reads a whole reply, within the limits. What a redirect leads to is never returned.
 * @param {Client} client
 * @param {string} url
 * @param {{ headers: Record<string, string>, maxBytes: number }} options
 * @returns {Promise<Reply>}
 */
export function get({ fetch, timeoutSeconds }, url, { headers, maxBytes }) {
  const signal = AbortSignal.timeout(Math.ceil(timeoutSeconds * 1000));
  const ask = async () => fetch(url, { headers, redirect: "manual", signal });
  // A server may close an idle connection just as it is reused, and fetch does not then try a new one.
  const download = ask()
    .catch((error) => (CLOSED.has(error?.cause?.code) ? ask() : Promise.reject(error)))
    .then((response) => read(response, maxBytes));
  // A caller's fetch may ignore the signal, and one that hung would stop the key set for good.
  const timeout = once(signal, "abort").then(() => Promise.reject(signal.reason));
  return Promise.race([download, timeout]);
}

/**
 * @param {FetchResponse} response
 * @param {number} maxBytes
 */
export async function read(response, maxBytes) {
  if (response.redirected) throw new Error("the reply is a redirect");
  const chunks = [];
  let size = 0;
  for await (const chunk of /** @type {AsyncIterable<Uint8Array> | null} */ (response.body) ?? []) {
    size += chunk.length;
    if (size > maxBytes) throw new Error(`the reply is over ${maxBytes >> 10} KiB`);
    chunks.push(chunk);
  }
  const whole = Buffer.concat(chunks);
  const body = BOM.equals(whole.subarray(0, BOM.length)) ? whole.subarray(BOM.length) : whole;
  return { status: response.status, headers: response.headers, body };
}

/**
 * Says what went wrong, which fetch leaves to its error's cause.
 * @param {unknown} error
 */
export function reason(error) {
  if (!(error instanceof Error)) return String(error);
  return error.cause instanceof Error && error.cause.message ? error.cause.message : error.message;
}

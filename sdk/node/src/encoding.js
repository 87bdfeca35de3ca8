// What fetch does for a compressed reply, for the replies that come through a proxy.
import { pipeline } from "node:stream";
import { createBrotliDecompress, createGunzip, createInflate, createInflateRaw } from "node:zlib";

/**
 * @import { Transform } from "node:stream"
 * @typedef {AsyncIterable<Uint8Array>} Body
 */

const MAX_CODINGS = 5;

/**
 * Undoes a Content-Encoding as the body is read, so that the reader's limit is on what comes out.
 * @param {Body} body
 * @param {string} contentEncoding
 * @returns {Body}
 */
export function decompress(body, contentEncoding) {
  const codings = contentEncoding.toLowerCase().match(/[^\s,]+/g) ?? [];
  if (codings.length > MAX_CODINGS) throw new Error("the reply is compressed too many times over");
  return codings.reduceRight(undo, body);
}

/**
 * @param {Body} body
 * @param {string} coding
 * @returns {Body}
 */
function undo(body, coding) {
  if (coding === "gzip" || coding === "x-gzip") return through(body, createGunzip());
  if (coding === "br") return through(body, createBrotliDecompress());
  if (coding === "deflate") return inflate(body);
  return body; // "identity", or a slip such as "utf-8"
}

/**
 * @param {Body} body
 * @param {Transform} decoder
 * @returns {Body}
 */
function through(body, decoder) {
  return pipeline(body, decoder, () => {}); // An error reaches whoever reads the decoder.
}

/**
 * Reads deflate with zlib's header or, as some servers send it, without.
 * @param {Body} body
 */
async function* inflate(body) {
  const chunks = body[Symbol.asyncIterator]();
  const first = await chunks.next();
  if (first.done) return;
  async function* whole() {
    yield first.value;
    yield* { [Symbol.asyncIterator]: () => chunks };
  }
  yield* through(whole(), (first.value[0] & 0x0f) === 8 ? createInflate() : createInflateRaw());
}

// A receipt is a c2sp.org/tlog-proof@v1 file: a claim that an entry is in a ledger's tree.
import { createHash } from "node:crypto";
import { fromBase64, parseObject } from "./input.js";

/**
 * @typedef {{ size: number, root: Buffer }} Tree The first entries of a ledger, by their RFC 6962 root hash.
 * @typedef {{ entry: Buffer, index: number, hashes: Buffer[], tree: Tree }} Receipt
 */

export const RECEIPT_HEADER = "c2sp.org/tlog-proof@v1";
// There is room for the largest entry and 16 post-quantum signatures.
export const MAX_RECEIPT_BYTES = 256 << 10;

const SPACE = " \t\r\n";
const LEAF = Buffer.of(0);
const NODE = Buffer.of(1);

/** Says why no receipt proves a signature. */
export class Unproved extends Error {}

/**
 * Verifies nothing. A byte order mark, CRLF and white space around the text or its lines make no difference.
 * @param {Uint8Array} bytes
 * @returns {Receipt}
 */
export function parseReceipt(bytes) {
  if (bytes.length > MAX_RECEIPT_BYTES) throw new Unproved("the receipt is over 256 KiB");
  const lines = trim(new TextDecoder().decode(bytes)).split("\n").map(trim);
  const blank = lines.includes("") ? lines.indexOf("") : lines.length;
  const [header, extraLine = "", indexLine = "", ...hashLines] = lines.slice(0, blank);
  const [origin, sizeLine, rootLine] = lines.slice(blank + 1);

  if (header !== RECEIPT_HEADER) {
    throw new Unproved(
      `the receipt does not begin with the line ${RECEIPT_HEADER}; it must be UTF-8, with LF or CRLF line endings`,
    );
  }
  const entry = fromBase64(after("extra ", extraLine));
  if (!entry) {
    throw new Unproved('the receipt has no entry: its second line must be "extra" and padded base64, not wrapped');
  }
  const index = decodeNumber(after("index ", indexLine));
  if (index === null) {
    throw new Unproved('the receipt has no index: its third line must be "index" and a number, with no line wrapped');
  }
  const hashes = hashLines.map((line, i) => {
    const hash = decodeHash(line);
    if (!hash) throw new Unproved(`the receipt's hash ${i + 1} is not 32 bytes in padded base64`);
    return hash;
  });
  const size = decodeNumber(sizeLine);
  const root = decodeHash(rootLine);
  if (!origin || size === null || !root) {
    throw new Unproved("the receipt has no checkpoint: a name, a size and a base64 root must follow one blank line");
  }
  return { entry, index, hashes, tree: { size, root } };
}

/**
 * String's own trim takes Unicode spaces too, which the other libraries refuse.
 * @param {string} text
 */
function trim(text) {
  let start = 0;
  let end = text.length;
  while (start < end && SPACE.includes(text[start])) start++;
  while (start < end && SPACE.includes(text[end - 1])) end--;
  return text.slice(start, end);
}

/**
 * @param {string} prefix
 * @param {string} line
 */
function after(prefix, line) {
  return line.startsWith(prefix) ? line.slice(prefix.length) : undefined;
}

/** @param {string} [text] */
function decodeNumber(text = "") {
  return /^(0|[1-9]\d*)$/.test(text) && Number.isSafeInteger(Number(text)) ? Number(text) : null;
}

/** @param {unknown} text */
export function decodeHash(text) {
  const hash = fromBase64(text);
  return hash?.length === 32 ? hash : null;
}

/**
 * @param {Receipt} receipt
 * @param {Tree[]} trusted
 */
export function requireTree({ tree }, trusted) {
  if (!trusted.some(({ size, root }) => tree.size === size && tree.root.equals(root))) {
    throw new Unproved(`the receipt is for another tree, of ${tree.size} entries`);
  }
}

/**
 * Gives the entry, and throws unless a trusted tree records this signature of this snapshot. The key's id
 * is not compared, because one key may be listed under several.
 * @param {Receipt} receipt
 * @param {Tree[]} trusted
 * @param {Uint8Array} snapshot
 * @param {Buffer} signature
 */
export function prove(receipt, trusted, snapshot, signature) {
  requireTree(receipt, trusted);
  if (!computeRoot(receipt).equals(receipt.tree.root)) {
    throw new Unproved("the receipt's entry, index and hashes do not lead to its root");
  }
  const entry = parseObject(receipt.entry);
  if (entry.type !== "snapshot") throw new Unproved("the receipt's entry does not record a snapshot");
  if (entry.sha256 !== sha256(snapshot).toString("hex")) throw new Unproved("the receipt is for another snapshot");
  if (!fromBase64(entry.sig)?.equals(signature)) throw new Unproved("the receipt is for another signature");
  return entry;
}

/**
 * Climbs from the leaf, one level of the tree at a time. It divides, because shifts keep only 32 bits.
 * @param {Receipt} receipt
 */
function computeRoot({ entry, index, hashes, tree }) {
  if (index >= tree.size) throw new Unproved("the receipt's index is beyond its tree");
  const siblings = [...hashes];
  let hash = sha256(LEAF, entry);
  for (let node = index, last = tree.size - 1; last > 0; node = Math.floor(node / 2), last = Math.floor(last / 2)) {
    if (node === last && node % 2 === 0) continue; // The last node of this level has no sibling, and moves up as it is.
    const sibling = siblings.shift();
    if (!sibling) throw new Unproved("the receipt has too few hashes");
    hash = node % 2 === 1 ? sha256(NODE, sibling, hash) : sha256(NODE, hash, sibling);
  }
  if (siblings.length > 0) throw new Unproved("the receipt has too many hashes");
  return hash;
}

/** @param {Uint8Array[]} parts */
function sha256(...parts) {
  const hash = createHash("sha256");
  for (const part of parts) hash.update(part);
  return hash.digest();
}

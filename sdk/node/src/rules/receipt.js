// A receipt is a c2sp.org/tlog-proof@v1 file: a claim that an entry is in a ledger's tree.
import { decodeBase64, joinBytes, parseObject, sameBytes } from "./values.js";

/**
 * @import { Sha256 } from "./values.js"
 * @typedef {{ size: number, root: Uint8Array }} Tree The first entries of a ledger, by their RFC 6962 root hash.
 * @typedef {{ entry: Uint8Array, index: number, hashes: Uint8Array[], tree: Tree }} Inclusion
 * @typedef {Inclusion & { checkpoint: string }} Receipt
 * @typedef {{ digest: string, signature: Uint8Array }} Signed digest is the snapshot's SHA-256, in hex
 */

export const RECEIPT_HEADER = "c2sp.org/tlog-proof@v1";
// There is room for the largest entry and 16 post-quantum signatures.
export const MAX_RECEIPT_BYTES = 256 << 10;

const SPACE = " \t\r\n";
const LEAF = Uint8Array.of(0);
const NODE = Uint8Array.of(1);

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
  const entry = decodeBase64(after("extra ", extraLine));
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
  return { entry, index, hashes, tree: { size, root }, checkpoint: `${lines.slice(blank + 1).join("\n")}\n` };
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
export function decodeNumber(text = "") {
  return /^(0|[1-9]\d*)$/.test(text) && Number.isSafeInteger(Number(text)) ? Number(text) : null;
}

/** @param {unknown} text */
export function decodeHash(text) {
  const hash = decodeBase64(text);
  return hash?.length === 32 ? hash : null;
}

/**
 * @param {Tree} a
 * @param {Tree} b
 */
export function sameTree(a, b) {
  return a.size === b.size && sameBytes(a.root, b.root);
}

/**
 * @param {Inclusion} receipt
 * @param {Tree[]} trusted
 */
export function requireTree({ tree }, trusted) {
  if (!trusted.some((other) => sameTree(tree, other))) {
    throw new Unproved(`the receipt is for another tree, of ${tree.size} entries`);
  }
}

/**
 * Gives the entry, of any type, and throws unless it is in the receipt's own tree. Nobody has vouched for that tree.
 * @param {Inclusion} receipt
 * @param {Sha256} sha256
 */
export async function includedEntry(receipt, sha256) {
  if (!sameBytes(await computeRoot(receipt, sha256), receipt.tree.root)) {
    throw new Unproved("the receipt's entry, index and hashes do not lead to its root");
  }
  return parseObject(receipt.entry);
}

/**
 * Gives the entry, and throws unless a trusted tree records this signature of this snapshot. The key's id
 * is not compared, because one key may be listed under several.
 * @param {Inclusion} receipt
 * @param {Tree[]} trusted
 * @param {Signed} signed
 * @param {Sha256} sha256
 */
export async function prove(receipt, trusted, { digest, signature }, sha256) {
  requireTree(receipt, trusted);
  const entry = await includedEntry(receipt, sha256);
  if (entry.type !== "snapshot") throw new Unproved("the receipt's entry does not record a snapshot");
  if (entry.sha256 !== digest) throw new Unproved("the receipt is for another snapshot");
  if (!sameBytes(decodeBase64(entry.sig), signature)) throw new Unproved("the receipt is for another signature");
  return entry;
}

/**
 * Climbs from the leaf, one level of the tree at a time. It divides, because shifts keep only 32 bits.
 * @param {Inclusion} receipt
 * @param {Sha256} sha256
 */
async function computeRoot({ entry, index, hashes, tree }, sha256) {
  if (index >= tree.size) throw new Unproved("the receipt's index is beyond its tree");
  const siblings = [...hashes];
  let hash = await sha256(joinBytes(LEAF, entry));
  for (let node = index, last = tree.size - 1; last > 0; node = Math.floor(node / 2), last = Math.floor(last / 2)) {
    if (node === last && node % 2 === 0) continue; // The last node of this level has no sibling, and moves up as it is.
    const sibling = siblings.shift();
    if (!sibling) throw new Unproved("the receipt has too few hashes");
    hash = await sha256(node % 2 === 1 ? joinBytes(NODE, sibling, hash) : joinBytes(NODE, hash, sibling));
  }
  if (siblings.length > 0) throw new Unproved("the receipt has too many hashes");
  return hash;
}

// Reads the file that docs/evidence-format.md specifies. Anyone can write one, so nothing in it is known to be true.
import { quote } from "../../../../sdk/node/src/errors.js";
import { decodeHash, decodeNumber } from "../../../../sdk/node/src/rules/receipt.js";
import { decodeBase64, isObject, isWholeNumber, parseObject } from "../../../../sdk/node/src/rules/values.js";
import { Refusal } from "./refusal.js";

/**
 * @import { Inclusion, Tree } from "../../../../sdk/node/src/rules/receipt.js"
 * @typedef {{ label: string, body: Uint8Array, line: number }} Block
 * @typedef {object} Evidence
 * @property {string} project
 * @property {unknown} ledger the name of the newest
 * @property {string[]} handovers
 * @property {{ note: string, tree: Tree }[]} checkpoints
 * @property {{ text: Uint8Array, receipts: Inclusion[] }[]} lists
 * @property {{ digest: string, signature: unknown, receipts: Inclusion[] }[]} signatures
 */

const VERSION = 1;
const BOUNDARY = /^-----(BEGIN|END) VOIDKEYS (.*)-----$/;
// What mail and editors put around a line. None of it is in base64.
const MARGIN = " \t\r>\u00a0\ufeff";

/** @param {string} text */
export function looksLikeEvidence(text) {
  return /^[ \t>\u00a0\ufeff]*-----BEGIN VOIDKEYS /m.test(text);
}

/**
 * Refuses the file if any block cannot be read.
 * @param {string} text
 * @returns {Evidence}
 */
export function parseEvidence(text) {
  const [header, ...rest] = readBlocks(text);
  if (header?.label !== "EVIDENCE") throw new Refusal("damaged", { detail: "Its first block is missing." });
  /** @type {Evidence} */
  const evidence = { ...readHeader(header), checkpoints: [], lists: [], signatures: [] };
  for (const block of rest) {
    if (block.label === "CHECKPOINT") evidence.checkpoints.push(readCheckpointBlock(block));
    else if (block.label === "KEY LIST") evidence.lists.push(readListBlock(block));
    else if (block.label === "SIGNATURE") evidence.signatures.push(readSignatureBlock(block));
    else throw damagedBlock(block, "does not belong there");
  }
  return evidence;
}

/**
 * @param {string} text
 * @returns {Generator<Block>}
 */
function* readBlocks(text) {
  /** @type {{ label: string, line: number } | null} */
  let open = null;
  let encoded = "";
  for (const [i, untrimmed] of text.split("\n").entries()) {
    const line = trimMargin(untrimmed);
    const [, edge, label] = BOUNDARY.exec(line) ?? [];
    if (!edge) {
      if (open) encoded += line;
    } else if (!open) {
      open = { label, line: i + 1 };
      encoded = "";
      if (edge === "END") throw damagedBlock(open, "has lost its beginning");
    } else {
      if (edge !== "END" || label !== open.label) throw damagedBlock(open, "has lost its end");
      const body = decodeBase64(encoded);
      if (!body) throw damagedBlock(open, "is not base64");
      yield { ...open, body };
      open = null;
    }
  }
  if (open) throw damagedBlock(open, "is cut short");
}

/** @param {string} line */
function trimMargin(line) {
  let start = 0;
  let end = line.length;
  while (start < end && MARGIN.includes(line[start])) start++;
  while (start < end && MARGIN.includes(line[end - 1])) end--;
  return line.slice(start, end);
}

/** @param {Block} block */
function readHeader(block) {
  const header = parseObject(block.body);
  if (isWholeNumber(header.version) && header.version > VERSION) throw new Refusal("laterVersion");
  const { version, project, ledgers } = knownMembers(block, header, ["version", "project", "ledgers"]);
  if (version !== VERSION || typeof project !== "string") throw damagedBlock(block);
  const named = listIn(block, ledgers).map((ledger) =>
    knownMembers(block, ledger, ["name", "key", "pqKey", "handover"]),
  );
  const handovers = named.map(({ handover }) => handover).filter((handover) => typeof handover === "string");
  return { project, ledger: named.at(-1)?.name, handovers };
}

/** @param {Block} block */
function readCheckpointBlock(block) {
  const note = new TextDecoder("utf-8", { ignoreBOM: true }).decode(block.body);
  const [, sizeLine, rootLine] = note.split("\n", 3);
  const size = decodeNumber(sizeLine);
  const root = decodeHash(rootLine);
  if (size === null || !root) throw damagedBlock(block);
  return { note, tree: { size, root } };
}

/** @param {Block} block */
function readListBlock(block) {
  const { list, receipts } = knownMembers(block, parseObject(block.body), ["list", "receipts"]);
  if (typeof list !== "string") throw damagedBlock(block);
  return { text: new TextEncoder().encode(list), receipts: readReceipts(block, receipts) };
}

/** @param {Block} block */
function readSignatureBlock(block) {
  const { sha256, signature, receipts } = knownMembers(block, parseObject(block.body), [
    "sha256",
    "signature",
    "receipts",
  ]);
  if (typeof sha256 !== "string" || !/^[0-9a-f]{64}$/.test(sha256)) throw damagedBlock(block, "names no snapshot");
  knownMembers(block, signature, ["alg", "keyId", "sig"]);
  return { digest: sha256, signature, receipts: readReceipts(block, receipts) };
}

/**
 * @param {Block} block
 * @param {unknown} receipts
 * @returns {Inclusion[]}
 */
function readReceipts(block, receipts) {
  /** @param {unknown} text */
  const hash = (text) => {
    const bytes = decodeHash(text);
    if (!bytes) throw damagedBlock(block);
    return bytes;
  };
  return listIn(block, receipts).map((receipt) => {
    const { entry, index, size, root, hashes } = knownMembers(block, receipt, [
      "entry",
      "index",
      "size",
      "root",
      "hashes",
    ]);
    if (typeof entry !== "string" || !isWholeNumber(index) || !isWholeNumber(size)) throw damagedBlock(block);
    const tree = { size, root: hash(root) };
    return { entry: new TextEncoder().encode(entry), index, hashes: listIn(block, hashes).map(hash), tree };
  });
}

/**
 * @param {Block} block
 * @param {unknown} value
 * @param {string[]} names
 */
function knownMembers(block, value, names) {
  if (!isObject(value) || !Object.keys(value).every((name) => names.includes(name))) throw damagedBlock(block);
  return value;
}

/**
 * @param {Block} block
 * @param {unknown} value
 * @returns {unknown[]}
 */
function listIn(block, value) {
  const list = value ?? [];
  if (!Array.isArray(list)) throw damagedBlock(block);
  return list;
}

/** @param {{ label: string, line: number }} block */
function damagedBlock({ label, line }, how = "is damaged") {
  return new Refusal("damaged", { detail: `The block ${quote(label)} at line ${line} ${how}.` });
}

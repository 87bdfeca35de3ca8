// A ledger signs its checkpoints and its handovers as notes: c2sp.org/signed-note.
import { quote } from "../../../../sdk/node/src/errors.js";
import { decodeBase64, joinBytes, sameBytes, toHex } from "../../../../sdk/node/src/rules/values.js";
import { Refusal } from "./refusal.js";
import { isSignedBy, webSha256 } from "./webcrypto.js";

/** @typedef {{ text: string, name: string, id: Uint8Array, publicKey: Uint8Array }} LedgerKey */

const VERIFIER_KEY = /^([^\s+]+)\+([0-9a-f]{8})\+(\S+)$/;
const SIGNATURE_LINE = /^\u2014 ([^\s+]+) (\S+)$/;
const ED25519_TYPE = 1;
const MAX_SIGNATURES = 100;
const utf8 = new TextEncoder();

/**
 * @param {string} text NAME+ID+BASE64
 * @returns {Promise<LedgerKey | null>} null for any other text or kind of key
 */
async function parseLedgerKey(text) {
  const [, name, hex, base64] = VERIFIER_KEY.exec(text) ?? [];
  const typed = decodeBase64(base64);
  if (typed?.length !== 33 || typed[0] !== ED25519_TYPE) return null;
  const id = (await webSha256(joinBytes(utf8.encode(`${name}\n`), typed))).subarray(0, 4);
  return toHex(id) === hex ? { text, name, id, publicKey: typed.subarray(1) } : null;
}

/**
 * Gives a note's text if the key has signed it. Signatures by other keys, such as those of witnesses, are ignored.
 * @param {string} note
 * @param {LedgerKey} key
 */
async function openNote(note, key) {
  const end = note.lastIndexOf("\n\n");
  if (end < 0 || !note.endsWith("\n")) return null;
  const text = note.slice(0, end + 1);
  const lines = note.slice(end + 2, -1).split("\n");
  if (lines.length > MAX_SIGNATURES) return null;
  let own;
  for (const line of lines) {
    const [, name, base64] = SIGNATURE_LINE.exec(line) ?? [];
    const signature = decodeBase64(base64);
    if (!signature) return null;
    if (name === key.name && sameBytes(signature.subarray(0, 4), key.id)) own ??= signature.subarray(4);
  }
  return own && (await isSignedBy(key.publicKey, utf8.encode(text), own)) ? text : null;
}

/**
 * Gives a pinned key, the keys to which it has signed over, and those to which they have.
 * @param {string} pinned as it was pasted
 * @param {string[]} handovers from anyone, in any order. They never lead to an earlier key.
 */
export async function followHandovers(pinned, handovers) {
  const first = await parseLedgerKey(pinned.replace(/[\s"]/g, ""));
  if (!first) throw new Refusal("badLedgerKey");
  const reached = [first];
  for (const key of reached) {
    const start = `voidkeys ledger handover v1\nfrom ${key.name}\n`;
    for (const handover of handovers) {
      const text = handover.startsWith(start) ? await openNote(handover, key) : null;
      for (const [, named] of text?.matchAll(/^to (.*)$/gm) ?? []) {
        const next = await parseLedgerKey(named);
        if (next && !reached.some((known) => known.text === next.text)) reached.push(next);
      }
    }
  }
  return reached;
}

/** @param {string} checkpoint */
export function ledgerName(checkpoint) {
  return checkpoint.split("\n", 1)[0];
}

/**
 * @param {string} checkpoint
 * @param {LedgerKey[]} keys
 */
export async function isVouchedFor(checkpoint, keys) {
  for (const key of keys.filter(({ name }) => name === ledgerName(checkpoint))) {
    const text = await openNote(checkpoint, key);
    if (text?.split("\n").length === 4) return true; // a name, a size and a root, with no extension line
  }
  return false;
}

/**
 * Says why the keys vouch for none of some checkpoints.
 * @param {string[]} checkpoints
 * @param {LedgerKey[]} keys
 */
export function notVouchedFor(checkpoints, keys) {
  const names = [...new Set(checkpoints.map(ledgerName))];
  if (names.length === 0 || keys.some(({ name }) => names.includes(name))) return new Refusal("unsigned");
  return new Refusal("otherLedger", { detail: `It names the ledger ${names.map(quote).join(" and ")}.` });
}

/**
 * Reports whether a checkpoint has the line of a witness, which it does not check.
 * @param {string} checkpoint
 */
export function isCosigned(checkpoint) {
  const signers = checkpoint.split("\n").map((line) => SIGNATURE_LINE.exec(line)?.[1]);
  return signers.some((name) => name && name !== ledgerName(checkpoint));
}

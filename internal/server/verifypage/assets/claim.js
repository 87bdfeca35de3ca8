// Tells someone's files apart by what they hold, since names do not survive mail.
import { RECEIPT_HEADER } from "../../../../sdk/node/src/rules/receipt.js";
import { hasSnapshot } from "../../../../sdk/node/src/rules/signature.js";
import { decodeBase64, isObject, parseObject, toHex } from "../../../../sdk/node/src/rules/values.js";
import { looksLikeEvidence, parseEvidence } from "./evidence.js";
import { Refusal } from "./refusal.js";
import { webSha256 } from "./webcrypto.js";

/**
 * @import { Evidence } from "./evidence.js"
 * @typedef {"evidence" | "signature" | "receipt" | "webhook" | "snapshot"} Kind
 * @typedef {{ name: string, bytes: Uint8Array, kind: Kind }} Given
 * @typedef {object} Claim A snapshot, and what is offered as its proof.
 * @property {string} name of the file
 * @property {Uint8Array} snapshot
 * @property {string} digest
 * @property {boolean} fromWebhook
 * @property {unknown} [signature]
 * @property {Evidence} [evidence]
 */

/**
 * Reads text as editors save it. No snapshot is changed by it.
 * @param {Uint8Array} bytes
 */
function savedText(bytes) {
  const encoding = { fffe: "utf-16le", feff: "utf-16be" }[toHex(bytes.subarray(0, 2))];
  return new TextDecoder(encoding).decode(bytes);
}

/** @param {Uint8Array} bytes */
function savedObject(bytes) {
  return parseObject(new TextEncoder().encode(savedText(bytes)));
}

/**
 * @param {Uint8Array} bytes
 * @returns {Kind}
 */
export function kindOf(bytes) {
  const text = savedText(bytes);
  if (looksLikeEvidence(text)) return "evidence";
  if (text.startsWith(RECEIPT_HEADER)) return "receipt";
  const { keyId, sig, document } = savedObject(bytes);
  if (typeof keyId === "string" && typeof sig === "string") return "signature";
  return isObject(document) && document.snapshotBytes != null ? "webhook" : "snapshot";
}

/**
 * @param {Given[]} files
 * @returns {Promise<Claim>}
 */
export async function readClaim(files) {
  /** @param {Kind[]} kinds */
  const only = (...kinds) => {
    const found = files.filter(({ kind }) => kinds.includes(kind));
    if (found.length > 1) throw new Refusal("tooMany", { names: found.map(({ name }) => name) });
    return found.at(0);
  };
  if (only("receipt")) throw new Refusal("bareReceipt");
  const signatureFile = only("signature");
  const evidenceFile = only("evidence");
  const file = only("snapshot", "webhook");
  const evidence = evidenceFile && parseEvidence(savedText(evidenceFile.bytes));
  if (!file) throw new Refusal("needsSnapshot");

  const digest = toHex(await webSha256(file.bytes));
  const signature = signatureFile && savedObject(signatureFile.bytes);
  // A file that has a signature of its own is a snapshot, whatever it holds.
  if (signature || evidence?.signatures.some((signed) => signed.digest === digest) || file.kind === "snapshot") {
    if (!signature && !evidence) throw new Refusal("needsProof");
    return { name: file.name, snapshot: file.bytes, digest, fromWebhook: false, signature, evidence };
  }
  return { name: file.name, ...(await readWebhook(file.bytes)), evidence };
}

/** @param {Uint8Array} body */
async function readWebhook(body) {
  const { document } = savedObject(body);
  const snapshot = hasSnapshot(document) && decodeBase64(document.snapshotBytes);
  if (!snapshot) throw new Refusal("unreadable", { detail: "The webhook's snapshotBytes is not base64." });
  const digest = toHex(await webSha256(snapshot));
  return { snapshot, digest, fromWebhook: true, signature: document.snapshotSignature };
}

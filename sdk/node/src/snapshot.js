import { requireOption, VerificationError } from "./errors.js";
import { asBytes, fromBase64, isObject, rawBytes } from "./input.js";
import { proveKept } from "./kept.js";
import { findKept, isSigned, KeySet, readKeys } from "./keyset.js";
import { readSignature, signedMessage } from "./rules/signature.js";

/**
 * @import { SnapshotOptions } from "../index.js"
 * @import { TrustedKeys } from "./keyset.js"
 */

/** @param {SnapshotOptions} options */
export async function verifySnapshot(options) {
  requireOption(isObject(options), "pass one object: { bytes, signature, keys }");
  const snapshot = rawBytes(options.bytes, "bytes");
  const keys = readKeys(options.keys);
  const receipt = asBytes(options.receipt ?? "");
  requireOption(receipt, "receipt must be the receipt's text or bytes");
  const signed = readSignature(options.signature);
  try {
    await check(snapshot, signed, keys);
  } catch (error) {
    if (!(error instanceof VerificationError && error.code === "revoked_key" && keys instanceof KeySet)) throw error;
    const kept = keys[findKept](signed.keyId);
    // The signature goes first, so that a stranger cannot cause a fetch.
    await check(snapshot, signed, [kept.key]);
    await proveKept(kept, { ...signed, snapshot, receipt });
  }
}

/**
 * @param {Record<string, unknown>} document
 * @param {TrustedKeys} keys
 */
export async function verifyAttached({ snapshotBytes, snapshotSignature }, keys) {
  const bytes = fromBase64(snapshotBytes);
  if (!bytes) {
    throw new VerificationError("malformed_snapshot", "snapshotBytes is not padded standard base64");
  }
  await check(bytes, readSignature(snapshotSignature), keys);
  return bytes;
}

/**
 * Refuses a revoked key whatever is kept.
 * @param {Uint8Array} bytes
 * @param {{ keyId: string, signature: Uint8Array }} signed
 * @param {TrustedKeys} keys
 */
async function check(bytes, { keyId, signature }, keys) {
  if (!(await isSigned(keys, { keyId, message: signedMessage(bytes), signature }))) {
    throw new VerificationError("bad_snapshot_signature", "the snapshot's signature does not match its bytes");
  }
}

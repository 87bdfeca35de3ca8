import { quote, VerificationError } from "../errors.js";
import { decodeBase64, isObject, joinBytes } from "./values.js";

const PREFIX = new TextEncoder().encode("void-snapshot-v1\0");

/**
 * @param {Uint8Array} snapshot
 * @returns {Uint8Array} what its signature is made over
 */
export function signedMessage(snapshot) {
  return joinBytes(PREFIX, snapshot);
}

/**
 * @param {unknown} document
 * @returns {document is Record<string, unknown>}
 */
export function hasSnapshot(document) {
  if (!isObject(document)) return false;
  const hasBytes = document.snapshotBytes != null;
  if (hasBytes !== (document.snapshotSignature != null)) {
    throw new VerificationError("incomplete_snapshot", "only one of snapshotBytes and snapshotSignature is set");
  }
  return hasBytes;
}

/** @param {unknown} signature */
export function readSignature(signature) {
  const { alg, keyId, sig } = isObject(signature) ? signature : {};
  if (typeof alg !== "string" || typeof keyId !== "string" || typeof sig !== "string") {
    throw new VerificationError("malformed_snapshot", "the snapshot's signature needs alg, keyId and sig, as strings");
  }
  if (alg !== "ed25519") {
    throw new VerificationError("unsupported_algorithm", `the snapshot's alg is ${quote(alg)}, not "ed25519"`);
  }
  const bytes = decodeBase64(sig);
  if (bytes?.length !== 64) {
    throw new VerificationError("malformed_snapshot", "the snapshot's sig is not 64 bytes in padded standard base64");
  }
  return { keyId, signature: bytes };
}

// All of the page's cryptography is the browser's own.

/** @typedef {Uint8Array<ArrayBuffer>} Unshared WebCrypto takes no shared memory, and the page has none. */

/** @param {Uint8Array} bytes */
export async function webSha256(bytes) {
  return new Uint8Array(await crypto.subtle.digest("SHA-256", /** @type {Unshared} */ (bytes)));
}

/**
 * @param {Uint8Array} publicKey 32 bytes
 * @param {Uint8Array} message
 * @param {Uint8Array} signature
 */
export async function isSignedBy(publicKey, message, signature) {
  const key = await crypto.subtle.importKey("raw", /** @type {Unshared} */ (publicKey), "Ed25519", false, ["verify"]);
  return crypto.subtle.verify("Ed25519", key, /** @type {Unshared} */ (signature), /** @type {Unshared} */ (message));
}

/** @returns {Promise<"insecure" | "noEd25519" | null>} what this browser lacks */
export async function browserLack() {
  if (!globalThis.crypto?.subtle) return "insecure";
  try {
    await crypto.subtle.generateKey("Ed25519", false, ["sign", "verify"]);
    return null;
  } catch {
    return "noEd25519";
  }
}

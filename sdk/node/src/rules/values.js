// The modules of this folder run in Node and in the service's /verify page, which inlines them in one scope. So they
// use only what both have, are given their cryptography, and give no two things the same name.

/** @typedef {(bytes: Uint8Array) => Uint8Array | Promise<Uint8Array>} Sha256 */

/**
 * @param {unknown} value
 * @returns {value is Record<string, unknown>}
 */
export function isObject(value) {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/**
 * @param {unknown} value
 * @returns {value is number}
 */
export function isWholeNumber(value) {
  return typeof value === "number" && Number.isSafeInteger(value) && value >= 0;
}

/**
 * @param {unknown} text
 * @returns {Uint8Array | null} null unless the text is padded standard base64, spelled as an encoder writes it
 */
export function decodeBase64(text) {
  if (typeof text !== "string") return null;
  let binary;
  try {
    binary = atob(text);
  } catch {
    return null;
  }
  if (btoa(binary) !== text) return null;
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
  return bytes;
}

/** @param {Uint8Array} bytes */
export function toHex(bytes) {
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

/**
 * For public values only, since its time depends on them.
 * @param {Uint8Array | null} a
 * @param {Uint8Array} b
 */
export function sameBytes(a, b) {
  return a?.length === b.length && a.every((byte, i) => byte === b[i]);
}

/** @param {Uint8Array[]} parts */
export function joinBytes(...parts) {
  const joined = new Uint8Array(parts.reduce((length, part) => length + part.length, 0));
  let offset = 0;
  for (const part of parts) {
    joined.set(part, offset);
    offset += part.length;
  }
  return joined;
}

const utf8WithBom = new TextDecoder("utf-8", { ignoreBOM: true });

/**
 * @param {Uint8Array} json
 * @returns {Record<string, unknown>} the members of a JSON object, and none if it is anything else
 */
export function parseObject(json) {
  try {
    const value = JSON.parse(utf8WithBom.decode(json));
    return isObject(value) ? value : {};
  } catch {
    return {};
  }
}

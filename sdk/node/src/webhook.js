import { createHash, createHmac, timingSafeEqual } from "node:crypto";
import { requireOption, VerificationError } from "./errors.js";
import { ED25519, FORMATS, KEY_ID, SignedHeaders, STANDARD_ID } from "./headers.js";
import { isObject, rawBytes, readSecrets } from "./input.js";
import { isSigned, readKeys, systemClock } from "./keyset.js";
import { MemoryReplayStore, TOLERANCE } from "./replay.js";
import { hasSnapshot } from "./rules/signature.js";
import { verifyAttached } from "./snapshot.js";
import { checkStandard, standardKeys } from "./standard.js";

/**
 * @import { Format, Webhook, WebhookOptions } from "../index.js"
 * @import { TrustedKeys } from "./keyset.js"
 */

const TIMESTAMP = /^\d{1,12}$/;
const HMAC_HEX = /^[0-9a-f]{64}$/;
// The last character of 64 bytes has four spare bits, which must be zero.
const ED25519_BASE64URL = /^[\w-]{85}[AQgw]$/;

const strictUtf8 = new TextDecoder("utf-8", { fatal: true });
const processStore = new MemoryReplayStore();
// A new buffer for each digest costs more than the comparison. Only synchronous code uses these.
const givenMac = Buffer.alloc(32);
const expectedMac = Buffer.alloc(32);

/**
 * @param {WebhookOptions} options
 * @returns {Promise<Webhook>}
 */
export async function verifyWebhook(options) {
  const { body, secrets, keys, webhookId, replayStore, maxBodyBytes, now } = readOptions(options);
  const standard = options.format === "standard" && secrets && standardKeys(secrets);
  const headers = new SignedHeaders(options.headers);
  if (body.length > maxBodyBytes) {
    throw new VerificationError("body_too_large", `the body is over ${maxBodyBytes} bytes (maxBodyBytes)`);
  }

  const format = options.format ?? headers.format();
  if (keys && format === "quorvyn" && !options.format) {
    throw new VerificationError(
      "missing_header",
      "the request has quorvyn headers, and with keys the default format is void; " +
        'for a quorvyn endpoint, pass format: "quorvyn"',
    );
  }
  const time = headers.one(FORMATS[format].timestamp);
  const id = standard ? headers.one(STANDARD_ID) : "";
  const hmac = secrets && headers.one(FORMATS[format].hmac);
  const ed25519 = keys && format === "quorvyn" && { value: headers.one(ED25519), keyId: headers.one(KEY_ID) };

  if (!TIMESTAMP.test(time))
    throw new VerificationError("invalid_timestamp", "the timestamp is not whole Unix seconds");
  const timestamp = Number(time);
  checkAge(timestamp, now());

  const prefix = standard ? `${id}.${time}.` : `${time}.`;
  const message = Buffer.allocUnsafe(prefix.length + body.length);
  message.set(body, message.write(prefix, "latin1"));
  if (hmac && standard) checkStandard(hmac, id, standard, message);
  else if (hmac) checkHmac(hmac, format, secrets, message);
  if (ed25519) await checkEd25519(ed25519, keys, timestamp, message);

  const event = parseEvent(message, prefix.length);
  if (webhookId !== undefined && event.webhookId !== webhookId) {
    throw new VerificationError("wrong_endpoint", "the event's webhookId is not this endpoint's");
  }
  const snapshot = hasSnapshot(event.document) && keys ? await verifyAttached(event.document, keys) : null;

  let isNew;
  try {
    isNew = replayStore.add(createHash("sha256").update(message).digest("hex"), timestamp + TOLERANCE + 1);
    if (typeof isNew !== "boolean") isNew = await isNew;
    if (typeof isNew !== "boolean") throw new TypeError("add must answer true or false");
  } catch (cause) {
    throw new VerificationError("replay_store_failed", "the replay store failed", { cause });
  }
  if (!isNew) throw new VerificationError("replay", "this signed request was already accepted");
  // During a slow key fetch, an earlier copy's id may have expired from the store.
  checkAge(timestamp, now());
  return { event, format, timestamp, snapshot };
}

/**
 * An option that decides what is checked counts as given even when it is undefined, so that an
 * unset environment variable cannot turn a check off.
 * @param {WebhookOptions} options
 */
function readOptions(options) {
  requireOption(isObject(options), "pass one object: { headers, body, secret, keys }");
  const { format, webhookId, replayStore = processStore, maxBodyBytes = 16 << 20, now = systemClock } = options;
  const body = rawBytes(options.body, "body");
  const secrets = "secret" in options ? readSecrets(options.secret) : null;
  const keys = "keys" in options ? readKeys(options.keys) : null;
  requireOption(secrets || keys, "pass secret, keys or both");
  requireOption(
    !("format" in options) || format === "void" || format === "quorvyn" || format === "standard",
    'format must be "void", "quorvyn" or "standard"',
  );
  requireOption(
    !("webhookId" in options) || (typeof webhookId === "string" && webhookId),
    "webhookId must be an id; check its environment variable",
  );
  requireOption(
    secrets || (format === "quorvyn" && webhookId),
    'with no secret, pass format: "quorvyn" and webhookId; ' +
      "the other formats need a secret, and without the id a delivery to another endpoint would pass",
  );
  requireOption(typeof replayStore?.add === "function", "replayStore must have an add method");
  requireOption(Number.isInteger(maxBodyBytes) && maxBodyBytes > 0, "maxBodyBytes must be a whole number above 0");
  requireOption(typeof now === "function", "now must be a function that gives Unix seconds");
  return { body, secrets, keys, webhookId, replayStore, maxBodyBytes, now };
}

/**
 * @param {number} timestamp
 * @param {number} now
 */
function checkAge(timestamp, now) {
  requireOption(Number.isFinite(now), "now must give Unix seconds");
  const age = Math.floor(now) - timestamp;
  if (age > TOLERANCE) {
    throw new VerificationError(
      "stale_timestamp",
      `the timestamp is ${age} s old, over ${TOLERANCE}; check the clocks`,
    );
  }
  if (-age > TOLERANCE) {
    throw new VerificationError(
      "future_timestamp",
      `the timestamp is ${-age} s ahead, over ${TOLERANCE}; check the clocks`,
    );
  }
}

/**
 * @param {string} header
 * @param {Format} format
 * @param {string[]} secrets
 * @param {Uint8Array} message
 */
function checkHmac(header, format, secrets, message) {
  const { hmac: name, prefix } = FORMATS[format];
  const hex = header.slice(prefix.length);
  if (!header.startsWith(prefix) || !HMAC_HEX.test(hex)) {
    throw new VerificationError("malformed_signature", `${name} is not ${prefix} and 64 lower-case hex digits`);
  }
  givenMac.write(hex, "hex");
  for (const secret of secrets) {
    expectedMac.write(createHmac("sha256", secret).update(message).digest("binary"), "binary");
    if (timingSafeEqual(expectedMac, givenMac)) return;
  }
  throw new VerificationError("bad_signature", `${name} does not match; check the secret, and that the body is raw`);
}

/**
 * @param {{ value: string, keyId: string }} header
 * @param {TrustedKeys} keys
 * @param {number} signedAt
 * @param {Uint8Array} message
 */
async function checkEd25519({ value, keyId }, keys, signedAt, message) {
  if (!ED25519_BASE64URL.test(value)) {
    throw new VerificationError("malformed_signature", `${ED25519} is not 64 bytes in unpadded base64url`);
  }
  if (!(await isSigned(keys, { keyId, signedAt, message, signature: Buffer.from(value, "base64url") }))) {
    throw new VerificationError("bad_signature", `${ED25519} does not match; check the key, and that the body is raw`);
  }
}

/**
 * @param {Buffer} message
 * @param {number} start of the body
 */
function parseEvent(message, start) {
  const text = message.toString("utf8", start);
  let event;
  try {
    // Bad UTF-8 has become U+FFFD, so only a text with that character needs the slow, strict decoder.
    if (text.includes("\ufffd")) strictUtf8.decode(message);
    event = JSON.parse(text);
  } catch {
    throw new VerificationError("invalid_json", "the body is not JSON in UTF-8");
  }
  if (!isObject(event)) throw new VerificationError("invalid_json", "the body is not a JSON object");
  return event;
}

// Exchanges a workload's JWTs for access tokens (RFC 8693), and keeps the latest.
import { ClientError } from "./errors.js";
import { parseObject } from "./input.js";

/** The part of an access token's life after which it is replaced. */
const RENEW_AT = 0.75;
const NONE = { text: "", renew: 0, end: 0 };
const TOKEN = /^[!-~]+$/;

/** @typedef {<T>(form: URLSearchParams, parse: (body: Buffer) => T) => Promise<T>} Send */

/** The jwt function failed, which may pass. If it never does, the caller gets the cause. */
export class NoJwt extends Error {}

export class Identity {
  #tokenId;
  #jwt;
  #send;
  #timeoutSeconds;
  #held = NONE;
  /** @type {Promise<string> | null} */
  #pending = null;

  /**
   * @param {string} tokenId
   * @param {() => string | Promise<string>} jwt
   * @param {Send} send
   * @param {number} timeoutSeconds
   */
  constructor(tokenId, jwt, send, timeoutSeconds) {
    this.#tokenId = tokenId;
    this.#jwt = jwt;
    this.#send = send;
    this.#timeoutSeconds = timeoutSeconds;
  }

  /**
   * While an access token is still valid, neither a slow renewal nor a failed one holds up a call.
   * @param {AbortSignal} [signal] ends this caller's wait, and not the exchange that others share
   * @returns {Promise<string>}
   */
  async token(signal) {
    signal?.throwIfAborted();
    const now = Date.now();
    if (now < this.#held.renew) return this.#held.text;
    this.#pending ??= this.#exchange().finally(() => {
      this.#pending = null;
    });
    if (now >= this.#held.end) return until(this.#pending, signal);
    this.#pending.catch(() => {
      // The next try comes halfway to the end, so that a busy caller does not flood a failing issuer.
      this.#held = { ...this.#held, renew: (Date.now() + this.#held.end) / 2 };
    });
    return this.#held.text;
  }

  /**
   * Drops an access token that the service refused, unless it has been replaced already.
   * @param {string} token
   */
  forget(token) {
    if (this.#held.text === token) this.#held = NONE;
  }

  async #exchange() {
    const form = new URLSearchParams({
      grant_type: "urn:ietf:params:oauth:grant-type:token-exchange",
      client_id: this.#tokenId,
      subject_token: await this.#readJwt(),
      subject_token_type: "urn:ietf:params:oauth:token-type:jwt",
    });
    const asked = Date.now();
    try {
      const { text, life } = await this.#send(form, readAccessToken);
      this.#held = { text, renew: asked + RENEW_AT * life, end: asked + life };
      return text;
    } catch (error) {
      if (!(error instanceof ClientError) || error.code !== "invalid_request") throw error;
      const hint = "check the token's id and the JWT's audience, and see the service's log for the cause";
      throw new ClientError("jwt_refused", `the service refused the JWT; ${hint}`, { status: 400 });
    }
  }

  /** It has a time limit, since every later call would wait for a function that hangs. */
  async #readJwt() {
    const limit = new AbortController();
    const late = new ClientError("timeout", `the jwt function gave nothing in ${this.#timeoutSeconds} s`);
    const timer = setTimeout(() => limit.abort(late), this.#timeoutSeconds * 1000);
    let jwt;
    try {
      jwt = await until(Promise.resolve(this.#jwt()), limit.signal);
    } catch (cause) {
      throw cause instanceof ClientError ? cause : new NoJwt("the jwt function failed", { cause });
    } finally {
      clearTimeout(timer);
    }
    if (typeof jwt === "string" && TOKEN.test(jwt.trim())) return jwt.trim();
    const message = "the JWT is not text, is blank, or holds a character that no JWT has";
    throw new NoJwt(message, { cause: new ClientError("invalid_option", message) }); // its file may be half written
  }
}

/** @param {Buffer} body */
function readAccessToken(body) {
  const { access_token: text, expires_in: seconds } = parseObject(body);
  if (typeof text === "string" && TOKEN.test(text) && typeof seconds === "number")
    return { text, life: seconds * 1000 };
  throw new Error("it holds no access token");
}

/**
 * @template T
 * @param {Promise<T>} promise
 * @param {AbortSignal} [signal]
 * @returns {Promise<T>}
 */
function until(promise, signal) {
  return new Promise((resolve, reject) => {
    const abort = () => reject(signal?.reason);
    signal?.addEventListener("abort", abort);
    promise.then(resolve, reject).finally(() => signal?.removeEventListener("abort", abort));
  });
}

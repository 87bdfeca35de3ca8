// How a client reaches the service. Every request that comes here is safe to repeat.
import { createHash } from "node:crypto";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { ClientError } from "./errors.js";
import { read, reason } from "./fetch.js";
import { Identity, NoJwt } from "./identity.js";
import { parseObject } from "./input.js";
import { fetchByEnvironment, LOOPBACK } from "./proxy.js";

/**
 * @import { ClientOptions } from "../index.js"
 * @import { Reply } from "./fetch.js"
 * @import { Send } from "./identity.js"
 * @typedef {{ path: string, type?: string, body?: Buffer<ArrayBuffer>, signal?: AbortSignal }} Request
 *   One with no body is a GET of an open route.
 */

const MAX_REPLY_BYTES = 64 << 20;
const FORM = "application/x-www-form-urlencoded";
const FIRST_WAIT = 0.2;
const MAX_WAIT = 10;
const MAX_RETRY_AFTER = 60;

// 502 and 504 are how a load balancer reports a lost connection.
const RETRIED_STATUSES = new Set([429, 502, 503, 504]);
const RETRIED_CODES = new Set([
  "unreachable",
  "timeout",
  "digest_mismatch",
  "incomplete_body",
  "temporarily_unavailable",
]);

export class Connection {
  #base;
  #token;
  #identity;
  #fetch;
  #timeoutSeconds;
  #attempts;

  /**
   * @param {string | URL} url
   * @param {ClientOptions} options
   */
  constructor(url, options) {
    const { token, project = "void", timeoutSeconds = 30, attempts = 5, fetch = fetchByEnvironment } = options;
    demand(typeof project === "string" && /^\w[\w.-]*$/.test(project), "project must be a project's name");
    demand(timeoutSeconds > 0 && timeoutSeconds <= 86400, "timeoutSeconds must be above 0, and a day at most");
    demand(Number.isInteger(attempts) && attempts > 0, "attempts must be 1 or more");
    demand(typeof fetch === "function", "fetch must be a function like the global one");
    this.#base = `${checkUrl(url, options.allowHttp === true)}/api/projects/${project}/`;
    this.#token = token;
    this.#fetch = fetch;
    this.#timeoutSeconds = timeoutSeconds;
    this.#attempts = attempts;

    const { tokenId, jwt } = options;
    if (tokenId === undefined && jwt === undefined) return;
    demand(typeof tokenId === "string" && tokenId !== "", "jwt needs tokenId, the id of the token that trusts it");
    demand(typeof jwt === "function", "tokenId needs jwt, a function that gives a JWT");
    demand(token === undefined, "both token and tokenId are set; give one");
    /** @type {Send} */
    const send = async (form, parse) => {
      const request = { path: "../../oauth/token", type: FORM, body: Buffer.from(form.toString()) };
      return accept(await this.#send(request), parse);
    };
    this.#identity = new Identity(tokenId, jwt, send, timeoutSeconds);
  }

  /**
   * @template T
   * @param {Request} request
   * @param {(body: Buffer) => T | Promise<T>} parse throws if the body does not answer the request
   * @returns {Promise<T>}
   */
  async call(request, parse) {
    const { signal } = request;
    for (let attempt = 1; ; attempt++) {
      try {
        return await accept(await (request.body ? this.#sendWithToken(request) : this.#send(request)), parse);
      } catch (error) {
        signal?.throwIfAborted();
        if (attempt === this.#attempts || !isWorthRetrying(error)) throw error instanceof NoJwt ? error.cause : error;
        const backoff = Math.min(FIRST_WAIT * 2 ** (attempt - 1), MAX_WAIT);
        const asked = error instanceof ClientError ? error.retryAfterSeconds : null;
        const wait = (asked ?? 0) + backoff * (0.5 + Math.random() / 2);
        await sleep(wait * 1000, undefined, { signal }).catch(() => signal?.throwIfAborted());
      }
    }
  }

  /** @param {Request} request */
  async #sendWithToken(request) {
    if (!this.#identity) return this.#send(request, await this.#readToken());
    const identity = this.#identity;
    const send = async () => {
      const token = await identity.token(request.signal);
      const reply = await this.#send(request, token);
      if (reply.status === 401) identity.forget(token);
      return reply;
    };
    const reply = await send();
    return reply.status === 401 ? send() : reply;
  }

  async #readToken() {
    const token = typeof this.#token === "function" ? await this.#token() : this.#token;
    demand(typeof token === "string", "the token is not set; check its environment variable");
    demand(/^[!-~]+$/.test(token.trim()), "the token is blank, or holds a character that no token has");
    return token.trim();
  }

  /**
   * @param {Request} request
   * @param {string} [token]
   * @returns {Promise<Reply>}
   */
  async #send({ path, type = "", body, signal }, token) {
    // A digest is of the bytes as they were sent, which fetch would hide if they were compressed.
    /** @type {Record<string, string>} */
    const headers = { "accept-encoding": "identity", "want-content-digest": "sha-256=1" };
    if (body) Object.assign(headers, { "content-type": type, "content-digest": digest(body) });
    if (token) headers.authorization = `Bearer ${token}`;
    signal?.throwIfAborted();
    const attempt = new AbortController();
    const abort = () => attempt.abort();
    const timer = setTimeout(abort, this.#timeoutSeconds * 1000);
    signal?.addEventListener("abort", abort);
    const fetch = this.#fetch; // Some refuse to be called as a method.
    const download = async () => {
      const init = { method: body ? "POST" : "GET", headers, body, signal: attempt.signal };
      return read(await fetch(new URL(path, this.#base).href, { ...init, redirect: "manual" }), MAX_REPLY_BYTES);
    };
    try {
      // A caller's fetch may ignore the signal.
      const aborted = once(attempt.signal, "abort").then(() => Promise.reject(attempt.signal.reason));
      return await Promise.race([aborted, download()]);
    } catch (cause) {
      if (attempt.signal.aborted) throw new ClientError("timeout", `no whole reply in ${this.#timeoutSeconds} s`);
      throw new ClientError("unreachable", `no reply from the service: ${reason(cause)}`, { cause });
    } finally {
      clearTimeout(timer);
      signal?.removeEventListener("abort", abort);
    }
  }
}

/**
 * @param {unknown} holds
 * @param {string} message
 * @returns {asserts holds}
 */
function demand(holds, message) {
  if (!holds) throw new ClientError("invalid_option", message);
}

/**
 * Its errors leave the URL out, as it may hold a password.
 * @param {string | URL} text
 * @param {boolean} allowHttp
 */
function checkUrl(text, allowHttp) {
  let url;
  try {
    url = new URL(text);
  } catch {
    throw new ClientError("invalid_option", "the service's URL is not a URL, such as https://keys.example.com");
  }
  demand(!(url.username || url.password || url.search), "the service's URL may hold no credentials and no query");
  demand(
    url.protocol === "https:" || (url.protocol === "http:" && (allowHttp || LOOPBACK.test(url.hostname))),
    "the service's URL must be https, unless it is loopback or allowHttp is set",
  );
  return url.origin + url.pathname.replace(/\/$/, "");
}

/** @param {Buffer} body */
function digest(body) {
  return `sha-256=:${createHash("sha256").update(body).digest("base64")}:`;
}

/**
 * @template T
 * @param {Reply} reply
 * @param {(body: Buffer) => T | Promise<T>} parse
 */
async function accept(reply, parse) {
  const { status, headers, body } = reply;
  if (status < 200 || status > 299) throw refusal(reply);
  const claimed = headers.get("content-digest");
  if (claimed?.includes("sha-256=") && !claimed.includes(digest(body))) {
    throw new ClientError("digest_mismatch", "the reply was altered on its way", { status });
  }
  try {
    return await parse(body);
  } catch (cause) {
    throw new ClientError("bad_reply", `the reply is unusable: ${reason(cause)}`, { status, cause });
  }
}

/** @param {Reply} reply */
function refusal({ status, headers, body }) {
  const { code, detail } = readProblem(body);
  const options = { status, retryAfterSeconds: readRetryAfter(headers.get("retry-after") ?? "") };
  if (status === 413 && code !== "too_large") {
    const cause = "a proxy in front of the service answered 413, since the body is over its size limit";
    const cure = "send less, or raise that limit (client_max_body_size in nginx)";
    return new ClientError("bad_reply", `${cause}; ${cure}`, options);
  }
  // Every route that is called here exists, so not_found means that the URL is wrong.
  if (typeof code === "string" && code !== "not_found" && /^\w{1,64}$/.test(code) && typeof detail === "string") {
    return new ClientError(code, detail.slice(0, 1000).replace(/\p{C}/gu, " "), options);
  }
  const hint = "check that the URL names the service's main listener, with no /api and no redirect";
  return new ClientError("bad_reply", `the reply has status ${status}; ${hint}`, options);
}

/**
 * The exchange of a JWT words its errors as OAuth does (RFC 6749).
 * @param {Buffer} body
 */
function readProblem(body) {
  const { code, detail, error, error_description: description } = parseObject(body);
  const isOAuth = error === "invalid_request" || error === "temporarily_unavailable";
  return code === undefined && isOAuth ? { code: error, detail: description } : { code, detail };
}

/** @param {string} text seconds, or a date */
function readRetryAfter(text) {
  const seconds = /^\d+$/.test(text) ? Number(text) : (Date.parse(text) - Date.now()) / 1000;
  return Number.isNaN(seconds) ? null : Math.max(seconds, 0);
}

/** @param {unknown} error */
function isWorthRetrying(error) {
  if (error instanceof NoJwt) return true;
  if (!(error instanceof ClientError) || (error.retryAfterSeconds ?? 0) > MAX_RETRY_AFTER) return false;
  return RETRIED_CODES.has(error.code) || RETRIED_STATUSES.has(error.status ?? 0);
}

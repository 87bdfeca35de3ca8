// Node's fetch ignores the proxy variables that other clients obey, and takes no proxy without a dependency.
import { Agent as HttpAgent, request as httpRequest } from "node:http";
import { Agent as HttpsAgent, request as httpsRequest } from "node:https";
import { BlockList, isIP } from "node:net";
import { unescape as percentDecode } from "node:querystring";
import { connect as tlsConnect } from "node:tls";
import { decompress } from "./encoding.js";

/**
 * @import { ClientRequest, IncomingMessage, RequestOptions } from "node:http"
 * @import { Socket } from "node:net"
 * @import { Fetch } from "../index.js"
 */

export const LOOPBACK = /^(localhost|127(\.\d+){3}|\[::1\])$/;

// Gateways drop idle connections without a word after a minute or more, and a request on one would hang.
const KEEP_OPEN = { keepAlive: true, timeout: 30_000 };

const tunnels = Object.assign(new HttpsAgent(KEEP_OPEN), {
  /**
   * Lets a request that finds no idle connection open one itself.
   * @param {{ open: () => Promise<Socket> }} options of the request
   * @param {(error: Error | null, socket?: Socket) => void} done
   */
  createConnection({ open }, done) {
    open().then((socket) => done(null, socket), done);
  },
});
const plainProxies = new HttpAgent(KEEP_OPEN);
const secureProxies = new HttpsAgent(KEEP_OPEN);

/** @type {Fetch} */
export async function fetchByEnvironment(text, init) {
  const url = new URL(text);
  const proxy = proxyFor(url, process.env);
  if (!proxy) return fetch(text, init);

  const request = requestThrough(proxy, url, init);
  /** @type {IncomingMessage} */
  let response;
  try {
    response = await new Promise((resolve, reject) =>
      request.on("response", resolve).on("error", reject).end(init.body),
    );
  } catch (error) {
    // The other end may have closed a connection while it was idle, and every request is safe to repeat.
    if (request.reusedSocket && !init.signal.aborted) return fetchByEnvironment(text, init);
    throw error;
  }
  const get = (/** @type {string} */ name) => response.headers[name]?.toString() ?? null;
  return {
    status: response.statusCode ?? 0,
    headers: { get },
    body: decompress(response, get("content-encoding") ?? ""),
  };
}

/**
 * @param {URL} proxy
 * @param {URL} url
 * @param {Parameters<Fetch>[1]} init
 */
function requestThrough(proxy, url, { method, headers: given, signal }) {
  const headers = { ...given, host: url.host, "user-agent": "voidkeys-receiver" };
  const path = url.pathname + url.search;
  if (url.protocol === "http:") {
    const agent = proxy.protocol === "https:" ? secureProxies : plainProxies;
    return askProxy(proxy, { method, path: url.origin + path, headers, signal, agent });
  }
  const open = async () => tlsConnect({ socket: await openTunnel(proxy, url, signal), ...tlsPeer(url) });
  const options = { ...tlsPeer(url), port: url.port, method, path, headers, signal, agent: tunnels, open };
  return httpsRequest(options);
}

/**
 * @param {URL} url
 * @param {Record<string, string | undefined>} env
 * @returns {URL | null} null to connect directly
 */
export function proxyFor(url, env) {
  const read = (/** @type {string} */ name) => (env[name.toLowerCase()] || env[name] || "").trim();
  const name = url.protocol === "https:" ? "HTTPS_PROXY" : "HTTP_PROXY";
  const text = read(name);
  const exemptions =
    read("NO_PROXY")
      .toLowerCase()
      .match(/[^\s,]+/g) ?? [];
  if (!text || LOOPBACK.test(url.hostname) || exemptions.some((entry) => exempts(entry, url))) return null;

  // URL's own error would quote the text, which may hold a password.
  const unusable = new Error(`${name} is not an http:// or https:// URL; for another kind of proxy, pass fetch`);
  let proxy;
  try {
    proxy = new URL(text.includes("://") ? text : `http://${text}`);
  } catch {
    throw unusable;
  }
  if (proxy.protocol !== "http:" && proxy.protocol !== "https:") throw unusable;
  return proxy;
}

/**
 * @param {string} entry of NO_PROXY: "*", a range of addresses, or an address or domain with an optional port
 * @param {URL} url
 */
function exempts(entry, url) {
  const host = bareHost(url);
  if (entry === "*" || entry === host) return true;
  if (entry.includes("/")) return inRange(host, entry);
  const name = entry.replace(/^\*?\./, "");
  return [url.hostname, authority(url)].some((target) => target === name || target.endsWith(`.${name}`));
}

/**
 * @param {string} host
 * @param {string} range such as 10.0.0.0/8
 */
function inRange(host, range) {
  const [, network = "", bits] = /^(.+)\/(\d+)$/.exec(range) ?? [];
  const version = isIP(host);
  if (!version || isIP(network) !== version || Number(bits) > (version === 4 ? 32 : 128)) return false;
  const family = version === 4 ? "ipv4" : "ipv6";
  const list = new BlockList();
  list.addSubnet(network, Number(bits), family);
  return list.check(host, family);
}

/**
 * @param {URL} proxy
 * @param {URL} url
 * @param {AbortSignal} signal
 * @returns {Promise<Socket>}
 */
function openTunnel(proxy, url, signal) {
  const path = authority(url);
  return new Promise((resolve, reject) => {
    const request = askProxy(proxy, { method: "CONNECT", path, headers: { host: path }, signal, agent: false });
    request.on("connect", ({ statusCode }, socket) => {
      if (statusCode === 200) return resolve(socket);
      socket.destroy();
      reject(new Error(`the proxy answered with status ${statusCode}`));
    });
    request.on("error", reject).end();
  });
}

/**
 * @param {URL} proxy
 * @param {RequestOptions} options
 * @returns {ClientRequest}
 */
function askProxy(proxy, options) {
  const send = proxy.protocol === "https:" ? httpsRequest : httpRequest;
  const request = send({ ...options, ...tlsPeer(proxy), port: proxy.port });
  if (proxy.username || proxy.password) {
    const credentials = Buffer.from(percentDecode(`${proxy.username}:${proxy.password}`));
    request.setHeader("proxy-authorization", `Basic ${credentials.toString("base64")}`);
  }
  return request;
}

/**
 * Names the host whose certificate is wanted. TLS allows no address as a server name.
 * @param {URL} url
 */
function tlsPeer(url) {
  const host = bareHost(url);
  return { host, servername: isIP(host) ? "" : host };
}

/** @param {URL} url */
function bareHost(url) {
  return url.hostname.replace(/^\[|\]$/g, "");
}

/** @param {URL} url */
function authority(url) {
  return `${url.hostname}:${url.port || (url.protocol === "https:" ? 443 : 80)}`;
}

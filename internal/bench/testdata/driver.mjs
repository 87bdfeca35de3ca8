// Times the Node library for BenchmarkWaysIn, which describes its files and its output.
import assert from "node:assert";
import { createHmac, createPublicKey, randomBytes, verify } from "node:crypto";
import { readFileSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import { Client, KeySet, verifySnapshot, verifyWebhook } from "../../../sdk/node/src/index.js";

const { FILES, URL: plain, TLS_URL, TOKEN: token, SECRET: secret } = process.env;
const read = (/** @type {string} */ name) => readFileSync(`${FILES}/${name}`);
const readJson = (/** @type {string} */ name) => JSON.parse(read(name).toString());

const keepAlive = new Map([http, https].map((protocol) => [protocol, new protocol.Agent({ keepAlive: true })]));
const producer = new Client(plain, { token });
const secure = new Client(TLS_URL, { token });
const keys = new KeySet(`${plain}/api/keys`);
const publicKey = createPublicKey({ key: read("key.der"), format: "der", type: "spki" });

/**
 * @param {string} name
 * @param {() => unknown} ours
 * @param {() => unknown} floor
 */
async function compare(name, ours, floor) {
  await spend(ours); // to warm up
  await spend(floor);
  for (let turn = 0; turn < 5; turn++) console.log(`${name}\t${await spend(ours)} ${await spend(floor)}`);
}

/**
 * Repeats a call for a moment, and gives the elapsed and CPU seconds of one.
 * @param {() => unknown} call
 */
async function spend(call) {
  const began = performance.now();
  const before = process.cpuUsage();
  let calls = 0;
  for (; performance.now() - began < 25; calls++) await call();
  const { user, system } = process.cpuUsage(before);
  return `${(performance.now() - began) / 1e3 / calls} ${(user + system) / 1e6 / calls}`;
}

/**
 * Sends bytes as they are and any other body as JSON, and parses a reply that is JSON.
 * @param {string} path
 * @param {unknown} [body]
 */
async function request(path, body, server = plain) {
  const protocol = server === plain ? http : https;
  const isBytes = Buffer.isBuffer(body);
  const type = isBytes ? "application/octet-stream" : "application/json";
  const headers = { authorization: `Bearer ${token}`, "content-type": type };
  const options = { method: body ? "POST" : "GET", headers, agent: keepAlive.get(protocol) };
  const response = await new Promise((resolve) =>
    protocol
      .request(`${server}/api/projects/void/${path}`, options, resolve)
      .end(isBytes ? body : JSON.stringify(body)),
  );
  const chunks = [];
  for await (const chunk of response) chunks.push(chunk);
  assert(response.statusCode < 300);
  if (body) JSON.parse(Buffer.concat(chunks).toString());
}

/**
 * @param {Buffer} snapshot
 * @param {{ sig: string }} signature
 */
function bareVerify(snapshot, { sig }) {
  const message = Buffer.concat([Buffer.from("void-snapshot-v1\0"), snapshot]);
  assert(verify(null, message, publicKey, Buffer.from(sig, "base64")));
}

/**
 * @param {Record<string, string[]>} headers
 * @param {Buffer} body
 */
function bareVerifyDelivery(headers, body) {
  const message = Buffer.concat([Buffer.from(`${headers["X-Quorvyn-Timestamp"][0]}.`), body]);
  assert(`v1=${createHmac("sha256", secret).update(message).digest("hex")}` === headers["X-Quorvyn-Signature"][0]);
  assert(verify(null, message, publicKey, Buffer.from(headers["X-Quorvyn-Signature-Ed25519"][0], "base64url")));
  const { document } = JSON.parse(body.toString());
  bareVerify(Buffer.from(document.snapshotBytes, "base64"), document.snapshotSignature);
}

const atOnce = (/** @type {() => unknown} */ call) => () => Promise.all(Array.from({ length: 24 }, call));
const sign = () => producer.sign(randomBytes(700));
const bareSign = () => request("sign", randomBytes(700));
const batch = () => Array.from({ length: 900 }, () => randomBytes(700));
const encodedBatch = () => ({ snapshots: batch().map((snapshot) => snapshot.toString("base64")) });
const revoked = { bytes: read("revoked"), signature: readJson("revoked.sig"), keys };
const withReceipt = { ...revoked, receipt: read("revoked.receipt") };
const bareFetch = () => request(`receipts/${Buffer.from(revoked.signature.sig, "base64").toString("base64url")}`);
const bareSmall = bareVerify.bind(null, read("small"), readJson("small.sig"));
const replayStore = { add: () => true }; // so that one delivery can be verified many times

const features = [
  ["sign 700 B", sign, bareSign],
  ["sign 700 B, over TLS", () => secure.sign(randomBytes(700)), () => request("sign", randomBytes(700), TLS_URL)],
  ["sign 700 B, 24 at once", atOnce(sign), atOnce(bareSign)],
  [
    "sign 700 B, with its receipt",
    () => producer.signWithReceipt(randomBytes(700)),
    () => request("sign?receipt=true", randomBytes(700)),
  ],
  ["sign 3 MB", () => producer.sign(randomBytes(3e6)), () => request("sign", randomBytes(3e6))],
  ["sign a batch of 900", () => producer.signBatch(batch()), () => request("sign/batch", encodedBatch())],
  [
    "sign a batch of 900, with receipts",
    () => producer.signBatchWithReceipts(batch()),
    () => request("sign/batch?receipt=true", encodedBatch()),
  ],
  ["fetch a receipt", () => producer.receipt(revoked.signature), bareFetch],
  ["verify, revoked key, given the receipt", () => verifySnapshot(withReceipt), bareSmall],
  ["verify, revoked key, fetching it", () => verifySnapshot(revoked), () => bareFetch().then(bareSmall)],
];
for (const [name, ours, floor] of features) await compare(name, ours, floor);

for (const size of ["small", "large"]) {
  const bytes = read(size);
  const signature = readJson(`${size}.sig`);
  const ours = () => verifySnapshot({ bytes, signature, keys });
  await compare(`verify a ${size} snapshot`, ours, () => bareVerify(bytes, signature));
}
for (const size of ["small", "large"]) {
  const { headers, body: encoded } = readJson(`${size}.delivery`);
  const body = Buffer.from(encoded, "base64");
  const ours = () => verifyWebhook({ headers, body, secret, keys, format: "quorvyn", replayStore });
  await compare(`verify a ${size} delivery`, ours, () => bareVerifyDelivery(headers, body));
}
for (const size of ["small", "large"]) {
  const event = readJson(`${size}.event`);
  const ours = () => producer.publish(event);
  await compare(`publish a ${size} event`, ours, () => request("events", event));
}

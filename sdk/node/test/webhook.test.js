import assert from "node:assert/strict";
import test from "node:test";
import { KeySet, MemoryReplayStore, verifyWebhook } from "../src/index.js";
import { delivery, newKey, outcome, SECRET, START } from "./sender.js";

const key = newKey("key");
const options = (more) => ({
  ...delivery("{}", START, key),
  secret: SECRET,
  keys: key.spki,
  format: "quorvyn",
  replayStore: new MemoryReplayStore(),
  now: () => START,
  ...more,
});
const verify = (more) => outcome(verifyWebhook(options(more)));

test("every kind of headers and of raw body is read", async () => {
  const pairs = Object.entries(options().headers).map(([name, value]) => [name.toUpperCase(), value]);
  const distinct = Object.fromEntries(pairs.map(([name, value]) => [name, [value]]));
  for (const headers of [pairs, new Map(pairs), new Headers(pairs), distinct])
    assert.equal(await verify({ headers }), "ok");
  for (const headers of [
    [...pairs, pairs[0]],
    new Headers([...pairs, pairs[0]]),
    { ...distinct, ...options().headers },
  ]) {
    assert.equal(await verify({ headers }), "repeated_header");
  }
  for (const body of ["{}", Uint8Array.of(123, 125).buffer, Buffer.from("x{}x").subarray(1, 3)]) {
    assert.equal(await verify({ body }), "ok");
  }
});

test("a body may hold U+FFFD itself", async () => {
  const { event } = await verifyWebhook(options(delivery('{"title":"\ufffd"}', START, key)));
  assert.equal(event.title, "\ufffd");
});

test("an unset environment variable turns no check off", async () => {
  assert.equal(await verify({ secret: undefined }), "invalid_secret");
  assert.equal(await verify({ keys: undefined }), "invalid_key");
  assert.equal(await verify({ now: () => Number.NaN }), "invalid_option");
});

test("a sender's key id reaches a message only escaped and shortened", async () => {
  const headers = { ...options().headers, "x-quorvyn-key-id": `\u001b\u009b\n${"x".repeat(999)}` };
  const keys = KeySet.fromList({ keys: [] });
  await assert.rejects(verifyWebhook(options({ headers, keys })), { code: "unknown_key", message: /^[ -~]{1,150}$/ });
});

test("concurrent copies give one success, with the default store too", async () => {
  const copies = Array.from({ length: 20 }, () => verify({ replayStore: undefined }));
  assert.deepEqual((await Promise.all(copies)).sort(), ["ok", ...Array(19).fill("replay")]);
});

test("a forged copy does not use up the real one", async () => {
  const replayStore = new MemoryReplayStore();
  assert.equal(await verify({ replayStore, keys: newKey("other").spki }), "bad_signature");
  assert.equal(await verify({ replayStore }), "ok");
});

test("a request that goes stale while it is checked is refused", async () => {
  const times = [START + 300, START + 301];
  assert.equal(await verify({ now: () => times.shift() }), "stale_timestamp");
});

test("a shared store may be async, and fails closed", async () => {
  const answering = (add) => verify({ replayStore: { add } });
  assert.equal(await answering(async (id, expiresAt) => id.length === 64 && expiresAt === START + 301), "ok");
  assert.equal(await answering(async () => false), "replay");
  assert.equal(await answering(() => Promise.reject(new Error("down"))), "replay_store_failed");
  assert.equal(await answering(async () => ({ rowCount: 0 })), "replay_store_failed");
});

test("an unset variable does not turn off the check of the format or the endpoint", async () => {
  assert.equal(await verify({ format: undefined }), "invalid_option");
  assert.equal(await verify({ webhookId: undefined }), "invalid_option");
});

test("expired ids are dropped before the store is full", () => {
  const store = new MemoryReplayStore();
  for (const expiresAt of [2, 1, 3, 603]) store.add(`${expiresAt}`, expiresAt);
  assert.deepEqual([store.size, store.add("3", 3)], [2, false]);
});

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import test from "node:test";
import { KeySet, MemoryReplayStore, verifySnapshot, verifyWebhook } from "../src/index.js";
import { delivery, newKey, outcome, START } from "./sender.js";

const [first, second] = [newKey("first"), newKey("second")];
const bytes = Buffer.from("snapshot");
const unknown = (n) => ({ alg: "ed25519", keyId: `unknown-${n}`, sig: `${"A".repeat(86)}==` });

// A key list on loopback, and a key set that follows it by a clock that the test moves.
async function world(t, options) {
  const w = { time: START, fetches: [], list: { keys: [first.entry] }, headers: { "cache-control": "max-age=100" } };
  w.reply = (response) => response.writeHead(200, w.headers).end(JSON.stringify(w.list));
  const server = createServer((request, response) => {
    w.fetches.push(request.headers["cache-control"] ?? "plain");
    w.reply(response);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => {
    server.close();
    server.closeAllConnections();
  });
  w.keys = new KeySet(`http://127.0.0.1:${server.address().port}/`, { now: () => w.time, ...options });
  w.check = (signature) => outcome(verifySnapshot({ bytes, signature, keys: w.keys }));
  w.at = (offset, key = first) => {
    w.time = START + offset;
    return w.check(key.signSnapshot(bytes));
  };
  return w;
}

for (const [headers, fresh] of [
  [{ "cache-control": "public, s-maxage=60, max-age=100", age: "30" }, 70],
  [{}, 3600],
  [{ "cache-control": "max-age=999999" }, 86400],
  [{ "cache-control": "max-age=0" }, 1],
]) {
  test(`a list with ${JSON.stringify(headers)} is kept for ${fresh} s`, async (t) => {
    const w = await world(t, { maxStaleSeconds: 0 });
    w.headers = headers;
    assert.deepEqual([await w.at(0), await w.at(fresh - 0.5), w.fetches.length], ["ok", "ok", 1]);
    assert.deepEqual([await w.at(fresh), w.fetches], ["ok", ["plain", "plain"]]);
  });
}

test("concurrent callers share one fetch, and one refetch for a new key", async (t) => {
  const w = await world(t);
  const many = async (key) => new Set(await Promise.all(Array.from({ length: 20 }, () => w.at(0, key))));
  assert.deepEqual(await many(first), new Set(["ok"]));
  w.list.keys.push(second.entry);
  assert.deepEqual(await many(second), new Set(["ok"]));
  assert.deepEqual(w.fetches, ["plain", "no-cache"]);
});

test("unknown ids get three refetches, then one every 10 s, and do not hold up expiry", async (t) => {
  const w = await world(t);
  for (const [offset, fetches] of [
    [0, 4],
    [9, 4],
    [10, 5],
    [110, 9],
  ]) {
    w.time = START + offset;
    for (let n = 0; n < 2500; n++) assert.equal(await w.check(unknown(n)), "unknown_key");
    assert.equal(w.fetches.length, fetches);
  }
});

test("a window that was extended is found by a refetch", async (t) => {
  const w = await world(t);
  const key = newKey("late", START - 100, START - 5);
  const replayStore = new MemoryReplayStore();
  const options = { keys: w.keys, format: "quorvyn", webhookId: "w1", replayStore, now: () => START };
  const send = () => outcome(verifyWebhook({ ...delivery('{"webhookId":"w1"}', START, key), ...options }));
  w.list.keys = [key.entry];
  assert.equal(await send(), "key_outside_window");
  w.list.keys = [{ ...key.entry, validUntil: null }];
  assert.equal(await send(), "ok");
});

test("an outage is survived for maxStaleSeconds, with one try every 10 s, and heals", async (t) => {
  const w = await world(t, { maxStaleSeconds: 500 });
  const healthy = w.reply;
  await w.at(0);
  w.reply = (response) => response.writeHead(503).end();
  assert.deepEqual([await w.at(100), await w.at(109), await w.at(109, second)], ["ok", "ok", "unknown_key"]);
  assert.equal(w.fetches.length, 2);
  assert.deepEqual([await w.at(599), await w.at(600)], ["ok", "keys_unavailable"]);
  w.reply = healthy;
  assert.equal(await w.at(609), "ok");
});

for (const [name, reply] of Object.entries({
  HTML: (response) => response.end("<html>"),
  "no keys array": (response) => response.end("{}"),
  "a redirect": (response) => response.writeHead(302, { location: "/moved" }).end(),
  "over 4 MiB": (response) => response.end(JSON.stringify({ keys: [first.entry], pad: "x".repeat(4 << 20) })),
})) {
  test(`${name} is a failed fetch, tried again after a second`, async (t) => {
    const w = await world(t);
    const healthy = w.reply;
    w.reply = reply;
    assert.deepEqual([await w.at(0), await w.at(0.5), w.fetches.length], ["keys_unavailable", "keys_unavailable", 1]);
    w.reply = healthy;
    assert.equal(await w.at(1), "ok");
  });
}

test("a connection that closes before any reply is replaced, once", async (t) => {
  const w = await world(t);
  const healthy = w.reply;
  w.reply = (response) => (w.fetches.length === 4 ? healthy(response) : response.destroy());
  assert.deepEqual([await w.at(0), w.fetches.length], ["keys_unavailable", 2]);
  assert.deepEqual([await w.at(1), w.fetches.length], ["ok", 4]);
});

test("a reply that never ends is given up", async (t) => {
  const w = await world(t, { timeoutSeconds: 0.2 });
  w.reply = (response) => response.write("{");
  assert.equal(await w.at(0), "keys_unavailable");
});

test("a revoked key stays revoked when an older list comes back", async (t) => {
  const w = await world(t);
  w.list = { keys: [], revoked: [first.entry] };
  assert.equal(await w.at(0), "revoked_key");
  w.list = { keys: [first.entry] };
  assert.deepEqual([await w.at(100), w.fetches.length], ["revoked_key", 2]);
});

test("a saved list may have a BOM, and entries that cannot be read", async () => {
  const list = {
    keys: [null, { ...second.entry, algorithm: "ml-dsa" }, { ...first.entry, validFrom: 1 }, first.entry],
  };
  const saved = `\ufeff${JSON.stringify(list)}\r\n`;
  for (const source of [list, saved, Buffer.from(saved)]) {
    const check = (key) =>
      outcome(verifySnapshot({ bytes, signature: key.signSnapshot(bytes), keys: KeySet.fromList(source) }));
    assert.deepEqual([await check(first), await check(second)], ["ok", "unknown_key"]);
  }
  assert.throws(() => KeySet.fromList("<html>"), { code: "invalid_key" });
});

test("plain http needs loopback or allowHttp", () => {
  for (const url of ["http://keys.invalid/", "http://127.0.0.1.invalid/", "file:///keys", "keys", undefined]) {
    assert.throws(() => new KeySet(url), { code: "invalid_key" });
  }
  assert.equal(new KeySet("http://keys.invalid/", { allowHttp: true }).url, "http://keys.invalid/");
  assert.equal(new KeySet("http://[::1]:1/").url, "http://[::1]:1/");
});

test("a caller's fetch is used, and cannot lift the limits", async (t) => {
  const w = await world(t, { fetch: (url) => fetch(url, { headers: { "cache-control": "mine" } }) });
  assert.deepEqual([await w.at(0), w.fetches], ["ok", ["mine"]]);

  const moved = await world(t, { fetch: (url) => fetch(url) });
  moved.reply = (response) => response.writeHead(302, { location: w.keys.url }).end();
  assert.equal(await moved.at(0), "keys_unavailable");

  const hung = await world(t, { fetch: () => new Promise(() => {}), timeoutSeconds: 0.05 });
  assert.equal(await hung.at(0), "keys_unavailable");
  assert.throws(() => new KeySet(w.keys.url, { fetch: {} }), { code: "invalid_option" });
});

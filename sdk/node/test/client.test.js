import assert from "node:assert/strict";
import test from "node:test";
import { Client } from "../src/index.js";

// These never connect. The tests in internal/e2e/clients use the real service.
const URL = "https://keys.invalid";
const SIGNATURE = { alg: "ed25519", keyId: "a", sig: Buffer.alloc(64, 0xff).toString("base64") };
const invalid = { name: "ClientError", code: "invalid_option" };
const busy = () => Response.json({ code: "busy", detail: "not\nnow" }, { status: 503 });

test("a mistake is refused before anything is sent", async () => {
  const fetch = () => assert.fail("a request was made");
  for (const url of [undefined, "keys.invalid", "http://keys.invalid", "https://a:b@keys.invalid", `${URL}?a`]) {
    assert.throws(() => new Client(url, { fetch }), invalid);
  }
  for (const option of [{ project: ".." }, { attempts: 0 }, { timeoutSeconds: Number.NaN }]) {
    assert.throws(() => new Client(URL, { fetch, ...option }), invalid);
  }
  for (const token of [undefined, " ", "a\nb", () => null]) {
    await assert.rejects(new Client(URL, { token, fetch }).sign("a"), invalid);
  }
  const client = new Client(URL, { token: "t", fetch });
  await assert.rejects(client.sign({ parsed: true }), invalid);
  await assert.rejects(client.signBatch("ab"), invalid);
  await assert.rejects(client.receipt(SIGNATURE.sig), invalid);
  await assert.rejects(client.publish({ type: "a", data: 1n }), invalid);
  await assert.rejects(client.publish({ type: "a", id: 1 }), invalid);
});

test("a retry has a new token and the same bytes", async () => {
  const snapshot = Buffer.from("one");
  const sent = [];
  const fetch = async (_, { headers, body }) => {
    sent.push(`${headers.authorization} ${body}`);
    snapshot.write("two");
    return sent.length === 1 ? busy() : Response.json(SIGNATURE);
  };
  assert.deepEqual(await new Client(URL, { token: () => `t${sent.length}`, fetch }).sign(snapshot), SIGNATURE);
  assert.deepEqual(sent, ["Bearer t0 one", "Bearer t1 one"]);
});

test("a signal ends a call that hangs or waits", async () => {
  for (const fetch of [() => new Promise(() => {}), async () => busy()]) {
    const stop = new AbortController();
    setTimeout(() => stop.abort("enough"), 10);
    const call = new Client(URL, { token: "t", fetch }).sign("a", { signal: stop.signal });
    await assert.rejects(call, (error) => error === "enough");
  }
});

test("a receipt is asked for by project and tree, with no token", async () => {
  let asked;
  const fetch = async (url, { headers }) => {
    asked = [url, headers.authorization];
    return busy();
  };
  const client = new Client(`${URL}/prefix/`, { token: "t", project: "news", attempts: 1, fetch });
  await assert.rejects(client.receipt(SIGNATURE, { size: 0, witness: "a/b" }), { code: "busy", message: "not now" });
  const path = `/prefix/api/projects/news/receipts/${"_".repeat(85)}w?size=0&witness=a%2Fb`;
  assert.deepEqual(asked, [URL + path, undefined]);
});

test("publish gives only a well-formed signature", async () => {
  const publish = (snapshotSignature) => {
    const fetch = async () => Response.json({ id: "e", deliveries: 1, snapshotSignature }, { status: 202 });
    return new Client(URL, { token: "t", fetch }).publish({ type: "a", id: "e" });
  };
  assert.deepEqual((await publish(SIGNATURE)).snapshotSignature, SIGNATURE);
  assert.equal((await publish(undefined)).snapshotSignature, null);
  await assert.rejects(publish({ ...SIGNATURE, sig: "cut" }), { code: "bad_reply", eventId: "e" });
});

test("publish names the tenants that were added, and those that got nothing", async () => {
  const reply = { id: "e", deliveries: 1, addedTenantIds: ["a", "b"], unmatchedTenantIds: ["b"] };
  const fetch = async () => Response.json(reply, { status: 202 });
  const published = await new Client(URL, { token: "t", fetch }).publish({ type: "a", id: "e" });
  assert.deepEqual([published.addedTenantIds, published.unmatchedTenantIds], [["a", "b"], ["b"]]);
});

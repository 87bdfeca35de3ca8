import assert from "node:assert/strict";
import test from "node:test";
import { setImmediate as settled } from "node:timers/promises";
import { Identity } from "../src/identity.js";
import { Client, ClientError } from "../src/index.js";

test("an access token is renewed early, and outlasts a failed renewal", async (t) => {
  let now = 0;
  let exchanges = 0;
  t.mock.method(Date, "now", () => now * 1000);
  const send = async (_, parse) => {
    exchanges++;
    if (exchanges > 2) throw new Error("down");
    return parse(Buffer.from(JSON.stringify({ access_token: `t${exchanges}`, expires_in: 100 })));
  };
  const identity = new Identity("id", () => "jwt", send, 60);
  for (const [second, ...want] of [
    [0, "t1", 1],
    [74, "t1", 1],
    [75, "t1", 2],
    [76, "t2", 2],
    [151, "t2", 3],
    [162, "t2", 3],
    [164, "t2", 4],
    [175, "down", 5],
  ]) {
    now = second;
    const got = await identity.token().catch((error) => error.message);
    await settled();
    assert.deepEqual([got, exchanges], want, `second ${second}`);
  }
});

test("the jwt function is asked again, and its last error is the caller's", async () => {
  for (const failures of [[new Error("503"), "", new Error("last")], [new ClientError("forbidden", "for good")]]) {
    let asked = 0;
    const jwt = async () => {
      const failure = failures[asked++];
      if (failure instanceof Error) throw failure;
      return failure;
    };
    const client = new Client("https://keys.invalid", { tokenId: "id", jwt, attempts: 3 });
    await assert.rejects(client.sign(Buffer.from("snapshot")), (error) => error === failures.at(-1));
    assert.equal(asked, failures.length);
  }
});

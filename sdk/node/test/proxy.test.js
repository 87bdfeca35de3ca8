import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import test from "node:test";
import { fetchByEnvironment, proxyFor } from "../src/proxy.js";

// No connection goes to these hosts. The tests in internal/e2e/receivers use a real proxy.
const choose = (url, env) => proxyFor(new URL(url), env)?.href ?? "direct";

test("each scheme has its variable, in either case", () => {
  const env = { https_proxy: " a.invalid:1\n", HTTPS_PROXY: "b.invalid", HTTP_PROXY: "https://c.invalid" };
  assert.equal(choose("https://keys.invalid/", env), "http://a.invalid:1/");
  assert.equal(choose("http://keys.invalid/", env), "https://c.invalid/");
  assert.equal(choose("https://keys.invalid/", { HTTP_PROXY: "c.invalid" }), "direct");
  assert.equal(choose("http://localhost:1/", env), "direct");
});

test("NO_PROXY exempts domains, addresses and ranges", () => {
  for (const [host, exempting, others] of [
    [
      "a.b.invalid",
      "* A.B.invalid b.invalid .b.invalid *.b.invalid b.invalid:443",
      "ab.invalid valid b.invalid:1 ::/0",
    ],
    ["192.0.2.7:8443", "192.0.2.7 192.0.2.7:8443 192.0.2.0/24", "192.0.2.70 192.0.2.8/29 192.0.2.0/99 x/1"],
    ["[2001:db8::1]", "2001:db8::1 [2001:db8::1]:443 2001:db8::/32", "2001:db8::2 0.0.0.0/0"],
  ]) {
    const via = (NO_PROXY) => choose(`https://${host}/`, { HTTPS_PROXY: "proxy.invalid", NO_PROXY });
    for (const entry of exempting.split(" ")) assert.equal(via(`other.invalid, ${entry},`), "direct", entry);
    assert.equal(via(others), "http://proxy.invalid/", others);
  }
});

test("an unusable proxy is named, and its password is not", () => {
  for (const HTTPS_PROXY of ["socks5://user:hunter2@proxy.invalid", "http://user:hunter2@proxy.invalid:port"]) {
    assert.throws(() => choose("https://keys.invalid/", { HTTPS_PROXY }), { message: /^HTTPS_PROXY (?!.*hunter2)/ });
  }
});

test("calls share a connection to the proxy, and one that it has closed fails no call", async (t) => {
  const connections = [];
  const proxy = createServer({ keepAliveTimeout: 0 }, (request, response) => response.end(request.url));
  proxy.on("connection", (connection) => connections.push(connection));
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  t.after(() => {
    proxy.closeAllConnections();
    proxy.close();
  });
  Object.assign(process.env, { http_proxy: `127.0.0.1:${proxy.address().port}`, no_proxy: "other.invalid" });
  const call = async (url) => {
    const { body } = await fetchByEnvironment(url, { headers: {}, signal: new AbortController().signal });
    assert.equal(await text(body), url);
    await new Promise(setImmediate); // by when the connection is free
  };

  await call("http://keys.invalid/one");
  await call("http://keys.invalid/two");
  assert.equal(connections.length, 1);
  connections[0].destroy();
  await call("http://keys.invalid/three");
  assert.equal(connections.length, 2);
});

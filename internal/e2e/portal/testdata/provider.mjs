// Runs oidc-provider on loopback, and prints its issuer.
// Arguments: the client's secret, its redirect URI, and a JSON file that gives each person's groups.

import { generateKeyPairSync } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { createRequire } from "node:module";
import { text } from "node:stream/consumers";

// import does not look in NODE_PATH.
const { default: Provider } = await import(createRequire(import.meta.url).resolve("oidc-provider"));
const [secret, redirect, directory] = process.argv.slice(2);

const server = createServer().listen(0, "127.0.0.1");
await once(server, "listening");
const issuer = `http://127.0.0.1:${server.address().port}`;

/** @param {string} sub */
const claimsOf = (sub) => ({
  sub,
  email: `${sub}@example.com`,
  groups: JSON.parse(readFileSync(directory, "utf8"))[sub],
});

const provider = new Provider(issuer, {
  clients: [{ client_id: "voidkeys", client_secret: secret, redirect_uris: [redirect] }],
  claims: { openid: ["sub"], email: ["email"], profile: ["name"], groups: ["groups"] },
  pkce: { required: () => true },
  jwks: { keys: [generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" })] },
  cookies: { keys: [secret] },
  features: { devInteractions: { enabled: false } }, // its own pages fetch a font from the internet
  findAccount: (_, sub) => ({ accountId: sub, claims: () => claimsOf(sub) }),
});
const routes = provider.callback();

server.on("request", async (request, response) => {
  if (!request.url.startsWith("/interaction/")) {
    return routes(request, response);
  }
  if (request.method === "GET") {
    response.setHeader("Content-Type", "text/html");
    return response.end(`<!doctype html><link rel="icon" href="data:,">
      <main><form method="post"><input id="who" name="who"><button>Go on</button></form></main>`);
  }
  const { params } = await provider.interactionDetails(request, response);
  const accountId = new URLSearchParams(await text(request)).get("who");
  const grant = new provider.Grant({ accountId, clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  await provider.interactionFinished(request, response, {
    login: { accountId },
    consent: { grantId: await grant.save() },
  });
});
console.log(`issuer ${issuer}`);

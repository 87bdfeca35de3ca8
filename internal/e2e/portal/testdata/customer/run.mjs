// Prints the name of each request that the portal's code accepts.
import { readFileSync } from "node:fs";

for (const request of JSON.parse(readFileSync("requests.json", "utf8"))) {
  const { verify } = await import(`./${request.Format}/verify.mjs`);
  if (await verify(request.Headers, Buffer.from(request.Body), request.Secret)) console.log(request.Name);
}

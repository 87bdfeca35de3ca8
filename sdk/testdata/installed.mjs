import { KeySet, verifyWebhook } from "voidkeys-receiver";

const [url, headers, body] = process.argv.slice(2);
const keys = new KeySet(url);
for (const text of [`${body} `, body, body]) {
  await verifyWebhook({ headers: JSON.parse(headers), body: text, keys, format: "quorvyn", webhookId: "w1" }).then(
    ({ snapshot }) => console.log(new TextDecoder().decode(snapshot)),
    ({ code }) => console.log(code),
  );
}

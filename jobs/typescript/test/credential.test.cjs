// Run by "go test ./test/tsclient", which serves ENDPOINT and checks the token.
const assert = require("node:assert/strict");
const { env } = require("node:process");
const { test } = require("node:test");

const { Stoker } = require("@stokerhq/client");

test("one credential serves the queue, the container and the table", async () => {
  const credential = { getToken: async () => ({ token: "a-token", expiresOnTimestamp: Date.now() + 3_600_000 }) };
  const { ENDPOINT: url } = env;
  assert.ok(url);
  const stoker = new Stoker({ accountName: "account", credential, queueEndpoint: url, blobEndpoint: url, tableEndpoint: url });
  const result = await stoker.saveContentItem("t", "Page", "p", { a: "x".repeat(30_000), b: "x".repeat(30_000) }, { wait: true });
  assert.equal(result.outcome, "applied");
});

// Run by "go test ./test/tsclient", against the installed package and a running worker. STOKER is the binary.
import assert from "node:assert/strict";
import { Blob, Buffer } from "node:buffer";
import { execFile } from "node:child_process";
import { writeFile } from "node:fs/promises";
import { env } from "node:process";
import { test } from "node:test";
import { promisify } from "node:util";

import { TableClient } from "@azure/data-tables";
import { Stoker } from "@stokerhq/client";
import { metadataAdapter } from "@stokerhq/client/oc";

const connectionString = env.AZURE_STORAGE_CONNECTION_STRING;
const api = { apiUrl: env.API_URL, apiToken: env.API_TOKEN };
const stoker = new Stoker(api);
const faulty = new Stoker(env.FAULTY_CONNECTION_STRING);
const table = (name) => TableClient.fromConnectionString(connectionString, name, { allowInsecureConnection: true });
const wait = { wait: true };

async function cli(...args) {
  const { stdout } = await promisify(execFile)(env.STOKER, args, { maxBuffer: 1 << 26, timeout: 60_000 });
  return stdout;
}

async function applied(sending) {
  const result = await sending;
  assert.equal(result.outcome, "applied", result.error);
  return result;
}

const values = {
  int: 2025, least: -(2 ** 31), past32: 2 ** 31, million: 1_234_567, safe: Number.MAX_SAFE_INTEGER, unsafe: 2 ** 60, int64: 2n ** 53n + 1n,
  half: 0.5, small: 0.00001, huge: 1e300, past64: 1e20, tiny: 5e-324, yes: true, no: false,
  fødselsdag: "1. mai 😀", 名前: "<b>&\"\n", empty: "", digits: "007", word: "true", date: "2027-01-01T00:00:00.000Z", broken: "[\"\ud83d\"]",
  year: "[2024]", object: '{"a":1}', spaced: " [1] ", unclosed: "[1", years: [2024], none: [], nothing: {},
  nested: { ["__proto__"]: { own: true }, list: [null, "[1]", 2n ** 63n - 1n, 2 ** 60, 0.1234567890123456, "12345678901234567"] },
  etag: "mine", rowKey: "mine", partitionKey: "mine", timestamp: "mine",
};

test("every value reads back as it was saved, in a column and in the overflow", async () => {
  const misfits = Object.fromEntries(Object.entries(values).map(([name, value]) => [`seo.${name}`, value]));
  const data = { ...values, ...misfits, body: "😀<p>".repeat(30_000), blocks: Array(9000).fill({ n: 1 }) };
  const { etag } = await applied(stoker.saveContentItem("north", "Value", "all", data, { overflow: true, wait: true }));
  const item = { partitionKey: "north:Value", rowKey: "all", data, etag };
  assert.deepEqual(await stoker.getContentItem("north", "Value", "all"), item);
  assert.deepEqual(await stoker.listContentItems("north", "Value"), [item]);
  assert.equal(await stoker.getContentItem("north", "Value", "missing"), undefined);
});

test("a field named __proto__ is refused as a column, and reads back from the overflow", async () => {
  const data = { ["__proto__"]: { own: true }, title: "Home" };
  await assert.rejects(stoker.saveContentItem("north", "Proto", "a", data), /"__proto__".*overflow/);
  await applied(stoker.saveContentItem("north", "Proto", "a", data, { overflow: true, wait: true }));
  assert.deepEqual((await stoker.getContentItem("north", "Proto", "a")).data, data);
  assert.deepEqual((await stoker.getContentHistory("north", "Proto", "a"))[0].data, data);
});

test("a row that the application wrote has its JSON parsed", async () => {
  await table("ContentItems").createEntity({ partitionKey: "north:Legacy", rowKey: "a", tags: '["x"]', title: "[draft]" });
  assert.deepEqual((await stoker.getContentItem("north", "Legacy", "a")).data, { tags: ["x"], title: "[draft]" });
});

test("a tenant's name cannot change a filter", async () => {
  await applied(stoker.saveContentItem("other", "Page", "secret", {}, wait));
  await stoker.uploadBlob("other", "Page", "secret", "a.txt", Buffer.from("a"), wait);
  for (const tenant of ["x' or PartitionKey ge 'a", "x' or true or 'a' eq '", "o''b", "50%27 & $top=1 + é"]) {
    assert.deepEqual([await stoker.listContentItems(tenant, "Page"), await stoker.listMedia(tenant)], [[], []]);
    assert.deepEqual(await stoker.getContentHistory(tenant, "Page", "secret"), []);
    await applied(stoker.saveContentItem(tenant, "Page", tenant, { tenant }, wait));
    assert.deepEqual((await stoker.listContentItems(tenant, "Page")).map((item) => item.data), [{ tenant }]);
    assert.deepEqual((await stoker.getContentItem(tenant, "Page", tenant)).data, { tenant });
  }
  await assert.rejects(stoker.listContentItems("other:Page", "x"), /holds ":"/);
});

test("a large collection is read whole, through empty pages and faults", async () => {
  const ids = Array.from({ length: 1100 }, (_, i) => String(10_000 + i));
  await Promise.all(ids.map((id) => applied(stoker.saveContentItem("west", "Row", id, {}, wait))));
  const seen = [];
  for await (const item of faulty.iterateContentItems("west", "Row")) seen.push(item.rowKey);
  assert.deepEqual(seen, ids);
});

test("a name with spaces around it is refused, unless that tenant has rows", async () => {
  await assert.rejects(stoker.saveContentItem(" havn ", "Page", "a", {}), { name: "TypeError", message: /remove the spaces/ });
  await table("ContentItems").createEntity({ partitionKey: " havn :Page", rowKey: "old" });
  await applied(stoker.saveContentItem(" havn ", "Page", "a", {}, wait));
});

test("history is what the command shows after each kind of change, and a version can be restored", async () => {
  const item = ["north", "Story", "s"];
  const summary = ({ version, state, source, time, job, actor, deletedBy, partial, data }) => ({ version, state, source, time, job, actor, deletedBy: deletedBy || "", partial, names: Object.keys(data).sort() });
  const expect = async (...states) => {
    const history = await stoker.getContentHistory(...item);
    const shown = await cli("content", "history", ...item, "--json");
    assert.deepEqual(history.map(summary), shown.trim().split("\n").flatMap((line) => JSON.parse(line)).map(summary));
    assert.deepEqual(history.map((version) => version.state), states);
    return history;
  };
  const first = { ...values, body: "€".repeat(200_000) };
  const receipt = await applied(stoker.saveContentItem(...item, first, { actor: "ada", overflow: true, wait: true }));
  await expect("current");
  await applied(stoker.patchContentItem(...item, { set: { title: "Two" }, unset: ["body"] }, { actor: "bo", wait: true }));
  await stoker.saveContentItem(...item, { late: true }, { time: new Date(Date.parse(receipt.time) - 1000), wait: true });
  await expect("current", "replaced", "superseded");
  await table("ContentItems").updateEntity({ partitionKey: "north:Story", rowKey: "s", views: 1 }, "Merge");
  const [merged] = await expect("current", "replaced", "superseded");
  assert.equal(merged.source, "application");
  await applied(stoker.deleteContentItem(...item, { actor: "cy", wait: true }));
  const [deleted, oldest] = await expect("deleted", "replaced", "superseded");
  assert.deepEqual([deleted.version, deleted.deletedBy, oldest.actor], [merged.version, "cy", "ada"]);
  assert.deepEqual(oldest.data, first);

  await applied(stoker.restoreContentItem(...item, undefined, wait));
  assert.equal((await stoker.getContentItem(...item)).data.views, 1);
  await applied(stoker.restoreContentItem(...item, oldest.version, wait));
  assert.deepEqual((await stoker.getContentItem(...item)).data, first);
  await expect("current", "replaced", "deleted", "replaced", "superseded");
  assert.equal((await stoker.getContentHistory(...item, { limit: 2 })).length, 2);

  await writeFile("count.js", `export const type = "Story"; export const migrate = (item) => ({ fields: { title: item.id } });`);
  await cli("migrate", "run", "count.js", "--tenant", "north", "--wait");
  const [migrated] = await expect("current", "replaced", "replaced", "deleted", "replaced", "superseded");
  assert.equal(migrated.source, "migration");
});

test("clients and creates never take the same number, even when replies are lost", async () => {
  await applied(stoker.saveContentItem("east", "Work", "work_7", {}, wait));
  const numbers = await Promise.all([
    ...[stoker, faulty, new Stoker()].flatMap((client) => Array.from({ length: 5 }, () => client.getNextSequentialId("east", "Work"))),
    ...Array.from({ length: 5 }, async () => Number((await stoker.createContentItem("east", "Work", {}, wait)).value.slice("work_".length))),
  ]);
  assert.equal(new Set(numbers).size, 20);
  assert.ok(numbers.every((n) => n > 7));
});

test("a counter keeps its place, its type and its neighbours, and passes the ids in use", async () => {
  const client = new Stoker({ counterPartition: "ids", counterRow: "{tenant}-{type}", counterProperty: "last" });
  await table("Counters").createEntity({ partitionKey: "ids", rowKey: "east-Note", last: "41", owner: "cms" });
  assert.equal(await client.getNextSequentialId("east", "Note"), 42);
  await applied(stoker.saveContentItem("east", "Note", "note_43", {}, wait));
  assert.equal(await client.getNextSequentialId("east", "Note"), 44);
  const { last, owner } = await table("Counters").getEntity("ids", "east-Note");
  assert.deepEqual([last, owner], ["44", "cms"]);
});

const png = Buffer.from("iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==", "base64");

test("an upload is typed, indexed and found at its URL", async () => {
  const names = ["o'neil 50% é", "Page", "home", "C:\\photos\\blå #1.jpg"];
  const { path, url } = await stoker.uploadBlob(...names, png, wait);
  assert.equal(path, "o'neil 50% é/Page/home/blå _1.jpg");
  assert.equal(url, stoker.getBlobUrl(...names));
  assert.deepEqual(await stoker.listMedia(names[0]), [{ path, url, filename: "blå _1.jpg", mime: "image/png", size: png.length, width: 1, height: 1, refCount: 0 }]);
  await assert.rejects(stoker.uploadBlob("north", "..", "south", "a.png", png), /could lead out of the tenant's folder/);
  await assert.rejects(stoker.uploadBlob("north", "Page", "home", "..", png), /nothing is left/);
});

test("a call that is refused leaves no blob and no counter behind", async () => {
  await assert.rejects(stoker.uploadBlob(" fjord ", "Page", "p", "a.png", png), /remove the spaces/);
  await assert.rejects(stoker.uploadBlob("fjord", "Page", "p", "a.png", png, { actor: "x".repeat(300) }), /actor must be/);
  for (const bytes of [null, "text", [1], new Blob([png]).stream()]) {
    await assert.rejects(stoker.uploadBlob("fjord", "Page", "p", "a.png", bytes), /the bytes must be/);
  }
  await applied(stoker.send("media.index", { tenant: "fjord", path: "fjord/Page/p/a.png" }, wait));
  assert.deepEqual(await stoker.listMedia("fjord"), []);

  await assert.rejects(stoker.getNextSequentialId(" fjord ", "Page"), /remove the spaces/);
  await assert.rejects(stoker.saveContentItem(" fjord ", "Page", "page_1", {}), /remove the spaces/);
});

test("an upload takes its bytes in any of four forms", async () => {
  const view = new Uint8Array(png);
  const forms = [png, view, view.buffer, new Blob([png])];
  await Promise.all(forms.map((bytes, i) => stoker.uploadBlob("forms", "Page", "p", `${i}`, bytes, wait)));
  const files = await stoker.listMedia("forms");
  assert.deepEqual(files.map((file) => file.size), forms.map(() => png.length));
});

test("the client and the command give a file the same path", async () => {
  const name = " ..a\u0301\u200b\u00a0b..\t<c>?%\u202e.txt. ";
  await writeFile(name, "text");
  await cli("media", "upload", "names", "Page", "p", name);
  const [{ url }] = await stoker.listMedia("names");
  assert.equal(stoker.getBlobUrl("names", "Page", "p", name), url);
});

// The Go test then finds each of these texts in the container or in the trash.
test("uploads replace one another, side by side and through faults", async () => {
  const upload = (client, text) => client.uploadBlob("trash", "Page", "p", "a 50.txt", Buffer.from(text));
  await upload(stoker, "1");
  await Promise.all([upload(stoker, "2"), upload(stoker, "3")]);
  await upload(faulty, "4");
});

test("a registry's adapter publishes through the worker", async () => {
  const store = metadataAdapter({ connectionString, ...api });
  assert.ok(store.isValid());
  await store.initialise();
  const before = await store.getChangeToken();
  const card = { name: "card", version: "1.0.0", publishDate: 1_798_791_135_724, templateSize: 2540 };
  await store.abortVersion(card.name, card.version, (await store.reserveVersion(card)).token);
  const { token } = await store.reserveVersion(card);
  await assert.rejects(store.reserveVersion(card), { code: "VERSION_PUBLISH_IN_PROGRESS" });
  assert.deepEqual(await store.getAllComponents(), []);
  await store.commitVersion(card.name, card.version, token);
  await assert.rejects(store.reserveVersion(card), { code: "VERSION_ALREADY_EXISTS" });
  await assert.rejects(store.addVersion(card), { code: "VERSION_ALREADY_EXISTS" });
  const old = { name: "card", version: "0.9.0", publishDate: 1_700_000_000_000 };
  await store.addVersion(old);
  assert.deepEqual(await store.getAllComponents(), [old, card]);
  assert.notEqual(await store.getChangeToken(), before);
  await assert.rejects(metadataAdapter({ connectionString, tableName: "missing" }).initialise(), { code: "TableNotFound" });
});

// Sends the saves in a JSON Lines file with Stoker's client, one call for each.
import { readFileSync } from "node:fs";
import { Stoker } from "@stokerhq/client";

const atOnce = 2000;
const saves = readFileSync(process.argv[2], "utf8").trim().split("\n").map((line) => JSON.parse(line).data);
const stoker = new Stoker();

for (let i = 0; i < saves.length; i += atOnce) {
  await Promise.all(saves.slice(i, i + atOnce).map((s) => stoker.saveContentItem(s.tenant, s.type, s.id, s.fields)));
}

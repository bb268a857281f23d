// Sends the jobs in a JSON Lines file with the plain SDK, one message for each.
import { readFileSync } from "node:fs";
import { QueueClient } from "@azure/storage-queue";

// Few enough that the worker keeps up: Azurite slows as a queue grows.
const atOnce = 16;
const lines = readFileSync(process.argv[2], "utf8").trim().split("\n").values();
const queue = new QueueClient(process.env.AZURE_STORAGE_CONNECTION_STRING, "stoker-jobs");

async function send() {
  for (const line of lines) {
    await queue.sendMessage(Buffer.from(line).toString("base64"), { messageTimeToLive: -1 });
  }
}

await Promise.all(Array.from({ length: atOnce }, send));

// Sends the jobs in a JSON Lines file with the plain SDK, one message for each.
import { readFileSync } from "node:fs";
import { newPipeline, QueueClient } from "@azure/storage-queue";

// Few enough that the worker keeps up: Azurite slows as a queue grows.
const atOnce = 16;
const lines = readFileSync(process.argv[2], "utf8").trim().split("\n").values();

const { url, credential } = new QueueClient(process.env.AZURE_STORAGE_CONNECTION_STRING, "stoker-jobs");
const pipeline = newPipeline(credential);
pipeline.factories.push({
  create: (next) => ({
    sendRequest(request) {
      request.headers.set("x-ms-version", "2025-11-05"); // Azurite refuses the SDK's own
      return next.sendRequest(request);
    },
  }),
});
const queue = new QueueClient(url, pipeline);

async function send() {
  for (const line of lines) {
    await queue.sendMessage(Buffer.from(line).toString("base64"), { messageTimeToLive: -1 });
  }
}

await Promise.all(Array.from({ length: atOnce }, send));

import { randomUUID } from "node:crypto";

import { AzureNamedKeyCredential, AzureSASCredential, TableClient } from "@azure/data-tables";
import * as blobs from "@azure/storage-blob";
import * as queues from "@azure/storage-queue";

import type { Connection, Service } from "./connection.js";
import { maxPackBytes } from "./packer.js";
import { Retrier } from "./retry.js";

const payloadContainer = "stoker-payloads";
const resultsTable = "StokerResults";

const oneTry = { retryOptions: { maxTries: 1 } };

// Azurite refuses the API version of newer SDKs, and nothing here needs it.
const olderVersion: queues.RequestPolicyFactory = {
  create: (next) => ({
    sendRequest: (request) => {
      request.headers.set("x-ms-version", "2025-11-05");
      return next.sendRequest(request);
    },
  }),
};

/** The only code that knows the Azure SDKs. */
export class Account {
  readonly #connection: Connection;
  readonly #retrier: Retrier;
  readonly #queue: queues.QueueClient;

  // Made on first use, since a sender may have been given the queue alone.
  #payloads?: blobs.ContainerClient;
  #results?: TableClient;

  constructor(connection: Connection, queue: string, patience: number) {
    if (!/^(?=.{3,63}$)[a-z0-9]+(-[a-z0-9]+)*$/.test(queue)) {
      throw new TypeError("the queue's name must be 3 to 63 lower-case letters, digits and single inner hyphens");
    }
    this.#connection = connection;
    this.#retrier = new Retrier(patience, secretsOf(connection));
    const pipeline = queues.newPipeline(this.#credential(queues.StorageSharedKeyCredential), oneTry);
    pipeline.factories.push(olderVersion);
    this.#queue = new queues.QueueClient(this.#url("queue", queue), pipeline);
  }

  /** Stores a job or a pack as a message that never expires. */
  async post(json: Buffer): Promise<void> {
    const text = (json.length > maxPackBytes ? await this.#byBlob(json) : json).toString("base64");
    await this.#retrier.call(`send to the queue ${this.#queue.name}`, (abortSignal) =>
      this.#queue.sendMessage(text, { messageTimeToLive: -1, abortSignal }),
    );
  }

  /** Returns a row of the results table, if it is there. */
  async result(partition: string, row: string, signal: AbortSignal): Promise<Record<string, unknown> | undefined> {
    const table = (this.#results ??= this.#openResults());
    const read = async (abortSignal: AbortSignal) => {
      try {
        // The entity that the SDK returns mixes our column "etag" up with the ETag of the row itself.
        let body: unknown;
        await table.getEntity(partition, row, { abortSignal, onResponse: (response) => (body = response.parsedBody as unknown) });
        return body as Record<string, unknown>;
      } catch (error) {
        const { statusCode, response } = error as blobs.RestError;
        if (statusCode === 404 && !response?.bodyAsText?.includes("TableNotFound")) return undefined;
        throw error;
      }
    };
    return this.#retrier.call(`read the table ${resultsTable}`, read, signal);
  }

  /** Stores the jobs as a payload, and returns the message that names it. */
  async #byBlob(json: Buffer): Promise<Buffer> {
    const payload = `${randomUUID()}.json`;
    const blob = (this.#payloads ??= this.#openPayloads()).getBlockBlobClient(payload);
    await this.#retrier.call(`store a large job in the container ${payloadContainer}`, (abortSignal) =>
      blob.upload(json, json.length, { blobHTTPHeaders: { blobContentType: "application/json" }, abortSignal }),
    );
    return Buffer.from(JSON.stringify({ _stoker: { payload } }));
  }

  #openPayloads(): blobs.ContainerClient {
    const pipeline = blobs.newPipeline(this.#credential(blobs.StorageSharedKeyCredential), oneTry);
    pipeline.factories.push(olderVersion);
    return new blobs.ContainerClient(this.#url("blob", payloadContainer), pipeline);
  }

  #openResults(): TableClient {
    const { auth } = this.#connection;
    const url = this.#endpoint("table");
    const options = { allowInsecureConnection: true, retryOptions: { maxRetries: 0 } }; // the endpoint has been checked
    if ("key" in auth) return new TableClient(url, resultsTable, new AzureNamedKeyCredential(auth.name, auth.key), options);
    if ("sas" in auth) return new TableClient(url, resultsTable, new AzureSASCredential(auth.sas), options);
    return new TableClient(url, resultsTable, auth.credential, options);
  }

  #credential<K>(SharedKey: new (name: string, key: string) => K) {
    const { auth } = this.#connection;
    if ("key" in auth) return new SharedKey(auth.name, auth.key);
    return "credential" in auth ? auth.credential : undefined;
  }

  #url(service: Service, name: string): string {
    const { auth } = this.#connection;
    return `${this.#endpoint(service)}/${name}${"sas" in auth ? "?" + auth.sas : ""}`;
  }

  #endpoint(service: Service): string {
    const endpoint = this.#connection.endpoints[service];
    if (!endpoint) throw new TypeError(`the account has no ${service} endpoint; give its name, or ${service}Endpoint`);
    return endpoint;
  }
}

/** A SAS's signature may be quoted as it was given, decoded, or encoded anew. */
function secretsOf({ auth }: Connection): string[] {
  if (!("sas" in auth)) return "key" in auth ? [auth.key] : [];
  const signature = new URLSearchParams(auth.sas).get("sig") ?? auth.sas;
  return [auth.sas, /(?:^|&)sig=([^&]+)/.exec(auth.sas)?.[1] ?? signature, encodeURIComponent(signature), signature];
}

/** What fits a message of 64 KiB as base64, less a kilobyte that the worker may add. */
export const maxPackBytes = (64 * 1024 * 3) / 4 - 1024;

// A pack that still has room leaves only while fewer than this are under way.
// So there is no timer: under load, jobs gather for as long as a call takes.
const eagerSenders = 2;
const maxSenders = 16;

const comma = Buffer.from(",");

class Pack {
  readonly bodies: Uint8Array[] = [];
  size = 1;
  settle!: (sent: Promise<void>) => void;
  readonly sent = new Promise<void>((resolve) => (this.settle = resolve));

  json(): Buffer {
    const parts = this.bodies.flatMap((body) => [comma, body]).slice(1);
    return Buffer.concat(parts.length === 1 ? parts : [Buffer.from("["), ...parts, Buffer.from("]")]);
  }
}

/** Gathers concurrent sends into messages. */
export class Packer {
  readonly #post: (json: Buffer) => Promise<void>;
  readonly #waiting: Pack[] = []; // only the last has room
  #senders = 0;
  #scheduled = false;

  constructor(post: (json: Buffer) => Promise<void>) {
    this.#post = post;
  }

  /** Resolves once the message that holds the job is stored. */
  add(body: Uint8Array): Promise<void> {
    let pack = this.#waiting.at(-1);
    if (!pack || pack.size + body.length + 1 > maxPackBytes) this.#waiting.push((pack = new Pack()));
    pack.bodies.push(body);
    pack.size += body.length + 1;
    this.#schedule();
    return pack.sent;
  }

  // The end of this turn of the event loop lets in the caller's other calls,
  // and the next ones of those whose message has just been stored.
  #schedule(): void {
    if (this.#scheduled) return;
    this.#scheduled = true;
    setImmediate(() => {
      this.#scheduled = false;
      this.#start();
    });
  }

  #start(): void {
    while (this.#senders < (this.#waiting.length > 1 ? maxSenders : eagerSenders)) {
      const pack = this.#waiting.shift();
      if (!pack) return;
      this.#senders++;
      pack.settle(
        this.#post(pack.json()).finally(() => {
          this.#senders--;
          this.#schedule();
        }),
      );
    }
  }
}

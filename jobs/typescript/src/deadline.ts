import { StokerError } from "./error.js";

const longestTimer = 2 ** 31 - 1; // a longer one would fire at once

/** Runs work until ms have passed or outer aborts, then rejects without waiting for it. */
export async function within<T>(ms: number, what: string, outer: AbortSignal | undefined, work: (signal: AbortSignal) => Promise<T>): Promise<T> {
  outer?.throwIfAborted();
  const controller = new AbortController();
  let stop!: (reason: unknown) => void;
  const stopped = new Promise<never>((_, reject) => (stop = reject));
  const forward = () => {
    stop(outer?.reason);
  };
  const timer = setTimeout(() => {
    stop(new StokerError(`${what} within ${ms} ms`, "Timeout"));
  }, Math.min(ms, longestTimer));
  outer?.addEventListener("abort", forward);
  try {
    return await Promise.race([stopped, work(controller.signal)]);
  } finally {
    clearTimeout(timer);
    outer?.removeEventListener("abort", forward);
    controller.abort();
  }
}

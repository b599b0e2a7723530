import type { Handle } from "./bridge.js";
import { decodeText } from "./convert.js";
import type { FileEvent } from "./values.js";

/** A watched folder. Use `for await` to get each change, until it is closed. */
export class Watcher implements AsyncIterable<FileEvent>, AsyncDisposable {
  readonly #handle: Handle;

  constructor(handle: Handle) {
    this.#handle = handle;
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<FileEvent, void> {
    for (let event; (event = await this.nextEvent());) {
      yield event;
    }
  }

  /** Waits for the next change. Returns `null` if `timeoutMs` passes first. */
  async nextEvent(timeoutMs?: number): Promise<FileEvent | null> {
    const timeout = timeoutMs === undefined ? null : timeoutMs / 1000;
    const event = await this.#handle.call<FileEvent | null>("next_event", { timeout });
    return event && { kind: event.kind, path: decodeText(event.path) };
  }

  /** Stops watching. */
  close(): Promise<void> {
    return this.#handle.release();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}

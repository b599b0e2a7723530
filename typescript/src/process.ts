import { constants } from "node:os";

import type { Handle } from "./bridge.js";
import { type Base64, decode, encode, type OutputReply, parseOutput } from "./convert.js";
import type { Chunk, Content, Output, TerminalSize } from "./values.js";

/** What the bridge says of a process that it has started or joined. */
export interface ProcessReply {
  handle: number;
  id: number;
  pid: number | null;
}

/**
 * A running command. Use `for await` to read its output as it comes.
 *
 * The command pauses while its output is not read, and disposing of it kills it. Neither is so if
 * it runs in the background, or was only attached to.
 */
export class Process implements AsyncIterable<Chunk>, AsyncDisposable {
  /** The number to give to `Sandbox.attach`, or to `cofferdam attach`. */
  readonly id: number;
  /** Its process id inside the sandbox, unless it could not be started. */
  readonly pid: number | null;
  readonly #handle: Handle;
  readonly #isOwned: boolean;
  #output: Promise<Output> | undefined;
  /** The bridge serves calls side by side, so each use of the input waits for this, the last. */
  #lastInput: Promise<unknown> = Promise.resolve();

  /** `isOwned` says whether the command ends with its handle. */
  constructor(handle: Handle, reply: ProcessReply, isOwned: boolean) {
    this.id = reply.id;
    this.pid = reply.pid;
    this.#handle = handle;
    this.#isOwned = isOwned;
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<Chunk, void> {
    for (;;) {
      const chunk = await this.#handle.call<[Chunk["stream"], Base64] | null>("next");
      if (!chunk) {
        return;
      }
      yield { stream: chunk[0], data: decode(chunk[1]) };
    }
  }

  /** Waits for the command to end, and returns the output that has not been read. */
  wait(): Promise<Output> {
    // The bridge forgets a process once it has been waited for, so it is asked only once.
    this.#output ??= this.#handle.call<OutputReply>("wait").then(parseOutput);
    return this.#output;
  }

  /** Writes to its open input or its terminal, and waits until all of it has been taken. */
  async write(content: Content): Promise<void> {
    await this.#callInTurn("input", { content: encode(content) });
  }

  /** Ends its input. A terminal is sent Ctrl-D. */
  async closeInput(): Promise<void> {
    await this.#callInTurn("close_input", {});
  }

  /** Sends a signal, such as `SIGTERM`, to its process group. */
  async signal(signal: NodeJS.Signals | number): Promise<void> {
    const number = typeof signal === "number" ? signal : constants.signals[signal];
    await this.#handle.call("signal", { number });
  }

  /** Changes the size of its terminal. */
  async resize({ rows, columns }: TerminalSize): Promise<void> {
    await this.#handle.call("resize", { rows, columns });
  }

  /** Kills the command, and every process that it has started. */
  async kill(): Promise<void> {
    // If the sandbox is closed, the command is dead.
    await this.#handle.call("kill").catch(() => undefined);
  }

  /** Lets go of the command, as disposing of it does. */
  async close(): Promise<void> {
    if (this.#isOwned) {
      await this.kill();
    }
    await this.#handle.release();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  #callInTurn(name: string, parameters: object): Promise<null> {
    const call = this.#lastInput.then(() => this.#handle.call(name, parameters));
    this.#lastInput = call.catch(() => undefined);
    return call;
  }
}

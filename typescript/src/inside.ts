// The calls that act inside a sandbox: on its commands and its files.

import { Handle } from "./bridge.js";
import {
  type Base64,
  decode,
  encode,
  type EntryReply,
  parseEntry,
  parseProcessInfo,
  toBuffer,
} from "./convert.js";
import type { AttachOptions, RunOptions, SpawnOptions } from "./options.js";
import { Process, type ProcessReply } from "./process.js";
import type { Command, Content, Entry, Output, Path, ProcessInfo } from "./values.js";
import { Watcher } from "./watcher.js";

/** How many bytes of each output stream are kept, unless the caller gives `maxOutput`. */
const MAX_OUTPUT = 16 << 20;
/** The most that one call writes to a file. */
const PIECE_BYTES = 1 << 20;

/** The part of `Sandbox` that acts inside. A relative path starts from the working folder. */
export abstract class Inside {
  protected constructor(protected readonly handle: Handle) {}

  /**
   * Runs a command and waits for it to end. A string is run by `sh`, and a list of words with no
   * shell. A status other than 0 is no error.
   */
  async run(command: Command, options: RunOptions = {}): Promise<Output> {
    const { signal } = options;
    signal?.throwIfAborted();
    const process = await this.spawn(command, options);
    const kill = () => void process.kill();
    signal?.addEventListener("abort", kill);
    try {
      if (signal?.aborted) {
        kill();
      }
      const output = await process.wait();
      signal?.throwIfAborted();
      return output;
    } finally {
      signal?.removeEventListener("abort", kill);
    }
  }

  /** Starts a command as `run` does, but returns without waiting for it. */
  async spawn(command: Command, options: SpawnOptions = {}): Promise<Process> {
    const { input, timeoutMs, terminal, openInput = false, background = false } = options;
    if (openInput && input !== undefined) {
      throw new TypeError("give input or openInput, not both");
    }
    const words = typeof command === "string" ? ["sh", "-c", command] : command;
    const reply = await this.handle.call<ProcessReply>("spawn", {
      arguments: words.map(encode),
      cwd: encode(options.cwd ?? "."),
      env: options.env ?? {},
      input: input === undefined ? null : encode(input),
      timeout: timeoutMs === undefined ? null : timeoutMs / 1000,
      max_output: options.maxOutput ?? MAX_OUTPUT,
      open_input: openInput,
      terminal: terminal && [terminal.rows, terminal.columns],
      background,
      tag: options.tag,
    });
    return new Process(this.#handleOf(reply.handle), reply, !background);
  }

  /** Lists the commands that are running, and the last 16 background ones that have ended. */
  async processes(): Promise<ProcessInfo[]> {
    const replies = await this.handle.call<ProcessInfo[]>("processes");
    return replies.map(parseProcessInfo);
  }

  /** Joins one of the `processes`. */
  async attach(id: number, options: AttachOptions = {}): Promise<Process> {
    const { replay = true, maxOutput = MAX_OUTPUT } = options;
    const reply = await this.handle.call<ProcessReply>("attach", {
      id,
      replay,
      max_output: maxOutput,
    });
    return new Process(this.#handleOf(reply.handle), reply, false);
  }

  /** Returns a file of up to 256 MiB. */
  async read(path: Path): Promise<Buffer> {
    return decode(await this.#callOn<Base64>("read", path));
  }

  /** Creates or replaces a file, and the folders above it. */
  async write(path: Path, content: Content): Promise<void> {
    if (content.length > PIECE_BYTES) {
      await this.writeStream(path, [content]);
    } else {
      await this.#callOn("write", path, { content: encode(content) });
    }
  }

  /** Reads a file of any size, a piece at a time. */
  async *readStream(path: Path): AsyncGenerator<Buffer, void> {
    const file = this.#handleOf(await this.#callOn<number>("open", path));
    try {
      for (let piece; (piece = await file.call<Base64>("read_piece"));) {
        yield decode(piece);
      }
    } finally {
      await file.release();
    }
  }

  /** Works like `write`, for content of any size from a stream or in pieces. */
  async writeStream(path: Path, source: AsyncIterable<Content> | Iterable<Content>): Promise<void> {
    const file = this.#handleOf(await this.#callOn<number>("create", path));
    try {
      for await (const part of source) {
        const bytes = toBuffer(part);
        for (let start = 0; start < bytes.length; start += PIECE_BYTES) {
          await file.call("write_piece", {
            content: encode(bytes.subarray(start, start + PIECE_BYTES)),
          });
        }
      }
      await file.call("finish");
    } finally {
      await file.release();
    }
  }

  /** Lists a folder's entries, sorted by name. */
  async listFiles(path: Path = "."): Promise<Entry[]> {
    const replies = await this.#callOn<EntryReply[]>("list", path);
    return replies.map(parseEntry);
  }

  /** Describes a file, folder or link. A link is not followed. */
  async stat(path: Path): Promise<Entry> {
    return parseEntry(await this.#callOn<EntryReply>("stat", path));
  }

  /** Creates a folder, and those above it. Returns `false` if it was there already. */
  async createFolder(path: Path): Promise<boolean> {
    return await this.#callOn<boolean>("create_folder", path);
  }

  /** Moves a file, folder or link, and creates the folders above `to`. */
  async rename(path: Path, to: Path): Promise<void> {
    await this.#callOn("rename", path, { to: encode(to) });
  }

  /** Removes a file or link, or a folder with all that it holds. */
  async remove(path: Path): Promise<void> {
    await this.#callOn("remove", path);
  }

  /** Follows the changes in a folder from now on, and with `recursive` beneath it too. */
  async watch(path: Path = ".", { recursive = false } = {}): Promise<Watcher> {
    return new Watcher(this.#handleOf(await this.#callOn<number>("watch", path, { recursive })));
  }

  #callOn<T = null>(name: string, path: Path, parameters: object = {}): Promise<T> {
    return this.handle.call(name, { path: encode(path), ...parameters });
  }

  #handleOf(number: number): Handle {
    return new Handle(this.handle.bridge, number);
  }
}

// Talks to a `cofferdam bridge` process, in lines of JSON. A sandbox and its forks share one.

import { type ChildProcessByStdio, spawn } from "node:child_process";
import { existsSync } from "node:fs";
import { Socket } from "node:net";
import type { Readable, Writable } from "node:stream";
import { fileURLToPath } from "node:url";

import { CofferdamError, type ErrorReply, parseError, StoppedError } from "./errors.js";

/** The version of the JSON that this package speaks. */
export const VERSION = 1;

const NEWLINE = 0x0a;

/** A request that has been sent, and has had no reply yet. */
interface PendingCall {
  resolve: (result: unknown) => void;
  reject: (error: Error) => void;
}

interface Reply {
  id: number;
  result?: unknown;
  error?: ErrorReply;
}

/** Finds the binary that came with this package. Without one, it is looked for on the PATH. */
function findBinary(): string {
  const packed = fileURLToPath(new URL("../bin/cofferdam", import.meta.url));
  return existsSync(packed) ? packed : "cofferdam";
}

/** One bridge process. It keeps Node running only while a call waits for its reply. */
export class Bridge {
  readonly #child: ChildProcessByStdio<Writable, Readable, null>;
  readonly #pending = new Map<number, PendingCall>();
  #lastId = 0;
  #users = 0;
  /** The start of a reply whose end has not come yet. */
  #unfinished: Buffer[] = [];
  /** Why no more calls can be made, once that is so. */
  #failure: (() => CofferdamError) | undefined;

  constructor() {
    // It gets a session of its own, so Ctrl-C reaches only Node, whose end closes it cleanly.
    const child = spawn(findBinary(), ["bridge"], {
      stdio: ["pipe", "pipe", "inherit"],
      detached: true,
    });
    this.#child = child;
    child.stdout.on("data", (data: Buffer) => {
      this.#receive(data);
    });
    // A failed write means that the process has gone, which the next two report.
    child.stdin.on("error", () => undefined);
    child.on("error", (error) => {
      this.#fail(
        () =>
          new CofferdamError(
            `cannot run cofferdam: ${error.message}`,
            "install the package with its binary",
          ),
      );
    });
    child.on("close", () => {
      this.#fail(closedError);
    });
  }

  /** Sends a call about the sandbox, process or open file whose handle is `target`. */
  call<T>(target: number, name: string, parameters: object = {}): Promise<T> {
    return new Promise((resolve, reject) => {
      if (this.#failure) {
        throw this.#failure();
      }
      const id = ++this.#lastId;
      const request = { version: VERSION, id, on: target, call: { [name]: parameters } };
      const line = JSON.stringify(request, checkSendable);
      this.#pending.set(id, { resolve: resolve as (result: unknown) => void, reject });
      this.#child.stdin.write(`${line}\n`);
      this.#updateReferences();
    });
  }

  /** Keeps the process running until there is a matching call of `release`. */
  retain(): void {
    this.#users++;
  }

  /** Undoes one `retain`. After the last, it closes the process's input, which makes it end. */
  release(): void {
    if (--this.#users === 0) {
      this.#failure ??= closedError;
      this.#child.stdin.end();
    }
  }

  #receive(data: Buffer): void {
    for (let end; (end = data.indexOf(NEWLINE)) >= 0; data = data.subarray(end + 1)) {
      const line = Buffer.concat([...this.#unfinished, data.subarray(0, end)]);
      this.#unfinished = [];
      this.#finishCall(JSON.parse(line.toString()) as Reply);
    }
    this.#unfinished.push(data);
  }

  #finishCall({ id, result, error }: Reply): void {
    const call = this.#pending.get(id);
    this.#pending.delete(id);
    this.#updateReferences();
    if (error) {
      call?.reject(parseError(error));
    } else {
      call?.resolve(result);
    }
  }

  #fail(failure: () => CofferdamError): void {
    this.#failure ??= failure;
    for (const call of this.#pending.values()) {
      call.reject(this.#failure());
    }
    this.#pending.clear();
  }

  #updateReferences(): void {
    const pipes = [this.#child.stdin, this.#child.stdout].filter((pipe) => pipe instanceof Socket);
    for (const part of [this.#child, ...pipes]) {
      if (this.#pending.size > 0) {
        part.ref();
      } else {
        part.unref();
      }
    }
  }
}

/** Refuses the values that JSON would change silently, or that the bridge could not read. */
function checkSendable(key: string, value: unknown): unknown {
  if (typeof value === "number" && !Number.isFinite(value)) {
    throw new RangeError(`${value} is not a finite number`);
  }
  if ([key, value].some((text) => typeof text === "string" && /\p{Surrogate}/u.test(text))) {
    throw new TypeError("a string holds half of a surrogate pair");
  }
  return value;
}

function closedError(): StoppedError {
  return new StoppedError("the sandbox is closed", "resume it by name");
}

/** Something that the bridge keeps under a number. */
export class Handle {
  constructor(
    readonly bridge: Bridge,
    readonly number: number,
  ) {}

  /** Sends a call about it. */
  call<T = null>(name: string, parameters?: object): Promise<T> {
    return this.bridge.call(this.number, name, parameters);
  }

  /** Makes the bridge forget it. If the bridge has gone, so has it. */
  async release(): Promise<void> {
    await this.call("release").catch(() => undefined);
  }
}

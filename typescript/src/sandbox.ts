import { Bridge, Handle, VERSION } from "./bridge.js";
import { type DiffReply, encode, type EventReply, parseDiff, parseEvent } from "./convert.js";
import { CofferdamError, StoppedError } from "./errors.js";
import { Inside } from "./inside.js";
import { type ApplyOptions, type SandboxOptions, toConfig } from "./options.js";
import type { Applied, Diff, Event, Path, Question } from "./values.js";

/** The target of a call that starts a sandbox, which is about nothing that exists yet. */
const NO_HANDLE = 0;

/** What the bridge says of a sandbox that it has started, forked or connected to. */
interface SandboxReply {
  version?: number;
  handle: number;
  name: string;
  notices: string[];
  detached: boolean;
}

/** A running sandbox. Unless it is detached, it stops when it is disposed of, or Node exits. */
export class Sandbox extends Inside implements AsyncDisposable {
  /** The sandbox's name, as `cofferdam ls` shows it. */
  readonly name: string;
  /** The warnings from the sandbox's start, such as that a file was left out of it. */
  readonly notices: readonly string[];
  /** Whether the sandbox goes on without this program. */
  readonly detached: boolean;
  /** Whether it is kept, once it has been closed or let go. */
  #isKept: Promise<boolean> | undefined;

  private constructor(bridge: Bridge, reply: SandboxReply) {
    if (reply.version !== VERSION) {
      throw new CofferdamError(
        "the cofferdam binary is older than the package",
        "install the same release of both",
      );
    }
    super(new Handle(bridge, reply.handle));
    bridge.retain();
    this.name = reply.name;
    this.notices = reply.notices;
    this.detached = reply.detached;
  }

  /** Starts a sandbox on the project that `path` lies in. Commands start in `path`. */
  static async start(path: Path = ".", options: SandboxOptions = {}): Promise<Sandbox> {
    const { name, resume, config = "", keep = true, detached = false } = options;
    if (name && resume) {
      throw new TypeError("give name or resume, not both");
    }
    return await Sandbox.#begin("start", {
      path: encode(path),
      config: [config, toConfig(options)],
      name: name ?? resume,
      resume: resume !== undefined,
      keep,
      detached,
    });
  }

  /**
   * Connects to a sandbox that is running on the project that `path` lies in. It counts as
   * detached, so only `close` and `discard` stop it.
   */
  static async connect(name: string, path: Path = "."): Promise<Sandbox> {
    return await Sandbox.#begin("connect", { path: encode(path), name });
  }

  static async #begin(call: string, parameters: object): Promise<Sandbox> {
    // The bridge is retained until the start is over. From then on, only a sandbox retains it.
    const bridge = new Bridge();
    bridge.retain();
    try {
      return new Sandbox(bridge, await bridge.call(NO_HANDLE, call, parameters));
    } finally {
      bridge.release();
    }
  }

  /** Starts a new sandbox with the same files, home and policy, but none of the processes. */
  async fork(): Promise<Sandbox> {
    return new Sandbox(this.handle.bridge, await this.handle.call("fork"));
  }

  /** Returns the changes that the sandbox has made to the project so far. */
  async diff(): Promise<Diff> {
    return parseDiff(await this.handle.call<DiffReply>("diff"));
  }

  /**
   * Writes the sandbox's changes to the real project. With `diff`, it fails if the sandbox has
   * changed anything since that diff. A flagged change is held back unless the options accept it.
   */
  async apply(diff?: Diff, { paths, flagged = false }: ApplyOptions = {}): Promise<Applied> {
    // To the bridge, no paths means every change, which a caller's empty list does not mean.
    if (paths?.length === 0) {
      throw new TypeError("paths is empty; leave it out to apply every change");
    }
    return await this.handle.call("apply", {
      id: diff?.id,
      paths: paths?.map(encode) ?? [],
      flagged,
    });
  }

  /** Saves the sandbox's copy of the project under a name, for `rewind`. */
  async checkpoint(name: string): Promise<void> {
    await this.handle.call("checkpoint", { name });
  }

  /** Ends every process, and takes the sandbox's copy of the project back to a checkpoint. */
  async rewind(name: string): Promise<void> {
    await this.handle.call("rewind", { name });
  }

  /** Returns the sandbox's log so far, without its first `skip` records. */
  async events(skip = 0): Promise<Event[]> {
    const records = await this.handle.call<EventReply[]>("events", { skip });
    return records.map(parseEvent);
  }

  /** Lists the requests and actions that wait for approval. */
  questions(): Promise<Question[]> {
    return this.handle.call("questions");
  }

  /** Lets the request or action with this id go ahead, once. Fails if it no longer waits. */
  async approve(id: string): Promise<void> {
    await this.handle.call("approve", { id });
  }

  /** Refuses the request or action with this id. Fails if it no longer waits. */
  async deny(id: string): Promise<void> {
    await this.handle.call("deny", { id });
  }

  /** Returns the port of the host's localhost that leads to `port`, if that is published. */
  published(port: number): Promise<number | null> {
    return this.handle.call("published", { port });
  }

  /** Says whether the sandbox can be used. A limit or another program may have stopped it. */
  async isRunning(): Promise<boolean> {
    return this.#isKept === undefined && (await this.handle.call<boolean>("is_running"));
  }

  /** Lets go of the sandbox, as disposing of it does. It stops unless it is detached. */
  async disconnect(): Promise<void> {
    await this.#endOnce(this.detached ? "release" : "close");
  }

  /** Stops the sandbox. Returns whether it is kept, because it has a name or changes. */
  close(): Promise<boolean> {
    return this.#endOnce("close");
  }

  /** Stops the sandbox, and throws away the changes that were not applied. */
  async discard(): Promise<void> {
    if (await this.#endOnce("discard")) {
      throw new StoppedError("the sandbox is closed", `run \`cofferdam discard -s ${this.name}\``);
    }
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.disconnect();
  }

  #endOnce(call: "close" | "discard" | "release"): Promise<boolean> {
    this.#isKept ??= this.handle
      .call<boolean | null>(call)
      .then((isKept) => call === "release" || isKept === true)
      .finally(() => {
        this.handle.bridge.release();
      });
    return this.#isKept;
  }
}

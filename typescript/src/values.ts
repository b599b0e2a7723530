// The values that calls take and return. Fields may be added, but are never removed or changed.

/** A path or an argument. Bytes can spell one that is not UTF-8. */
export type Path = string | Uint8Array;

/** What goes into a file or a process. Text is written as UTF-8. */
export type Content = string | Uint8Array;

/** A line for `sh`, or a program and its arguments. */
export type Command = string | readonly Path[];

/** The size of a terminal, in character cells. */
export interface TerminalSize {
  rows: number;
  columns: number;
}

/** How a command ended, with the output that was not already read as chunks. */
export interface Output {
  /** The exit status as a shell would report it, or 124 if the command ran out of time. */
  status: number;
  /** Whether the status is 0. */
  ok: boolean;
  /** Its standard output as text. Bytes that are not UTF-8 are replaced. */
  stdout: string;
  /** Its standard error as text. */
  stderr: string;
  /** Its standard output, exactly as it was written. */
  stdoutBytes: Buffer;
  /** Its standard error, exactly as it was written. */
  stderrBytes: Buffer;
  /**
   * Whether a stream was longer than `maxOutput`, so that its middle is missing. It is also true if
   * some output of a background command was no longer kept when it came to be read.
   */
  truncated: boolean;
  /** Whether the command was killed because it ran out of time. */
  timedOut: boolean;
  /** What the sandbox refused while the command ran, and which limits were hit. */
  notes: string[];
}

/** A piece of a command's output, as it arrived. */
export interface Chunk {
  /** The stream that it was written to. A terminal counts as `stdout`. */
  stream: "stdout" | "stderr";
  /** The bytes. They may end in the middle of a character. */
  data: Buffer;
}

/** What is known of a command that a program has started. */
export interface ProcessInfo {
  /** The number to give to `attach`. */
  id: number;
  /** Its process id inside the sandbox, if it has started. */
  pid: number | null;
  /** The program and its arguments. */
  arguments: string[];
  /** The folder in which it started. */
  cwd: string;
  /** The tag that it was given. */
  tag: string | null;
  /** Whether it runs on a terminal. */
  terminal: boolean;
  /** Whether it goes on without the program that started it. */
  background: boolean;
  /** Its exit status, or `null` while it runs. */
  status: number | null;
}

/** One file, folder or link. A link is not followed. */
export interface Entry {
  /** Its name, without the folder's path. Bytes that are not UTF-8 are replaced. */
  name: string;
  /** Its name, exactly. */
  nameBytes: Buffer;
  /** What it is. */
  kind: "file" | "folder" | "link";
  /** Its size in bytes. */
  size: number;
  /** Its permissions, such as `0o644`. */
  mode: number;
  /** When its content last changed. */
  modified: Date;
  /** Where it leads, if it is a link. */
  target: string | null;
}

/** A change in a watched folder. */
export interface FileEvent {
  /** What happened. A move is `renamed` at the old path, and `created` at the new one. */
  kind: "created" | "modified" | "removed" | "renamed" | "attributes";
  /** The path that it happened to, relative to the watched folder. */
  path: string;
}

/** One file, folder or link that the sandbox has changed. */
export interface Change {
  /** Its path, relative to the project. Bytes that are not UTF-8 are replaced. */
  path: string;
  /** What happened to it. */
  status: "added" | "changed" | "deleted" | "renamed" | "replaced" | "mode";
  /** The reasons why a person should look at it. `apply` holds a flagged change back. */
  flags: string[];
}

/** The sandbox's changes to the project, without the files that git ignores. */
export interface Diff {
  /** A hash of exactly these changes, by which `apply` notices any later ones. */
  id: string;
  /** The changed files. */
  changes: Change[];
  /** The changes in git's format. */
  patch: string;
  /** Whether the patch was too long to be given whole. */
  truncated: boolean;
  /** The subject of each new commit. */
  commits: string[];
}

/** What `apply` did. */
export interface Applied {
  /** How many changes were written to the project. */
  changes: number;
  /** The changes that stay in the sandbox, each as `PATH: REASON`. */
  held: string[];
  /** The conflicts with the user's own edits. If there are any, nothing was applied. */
  conflicts: string[];
}

/** One record of the sandbox's log, as `cofferdam log --json` prints it. */
export interface Event {
  /** When it happened, in RFC 3339 format. */
  time: string;
  /** What happened, such as `request` or `refused`. */
  kind: string;
  /** The record's other fields, which depend on its kind. */
  fields: Record<string, unknown>;
}

/** A request or an action that waits for approval. */
export interface Question {
  /** The id to give to `approve` or `deny`. */
  id: string;
  /** What it asks for, such as `POST https://example.com/issues`. The sandbox chose this text. */
  request: string;
  /** The process that made the request, if that is known. */
  process: string | null;
}

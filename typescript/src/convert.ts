// Converts arguments to the bridge's JSON, and its results to this package's values.

import type { Change, Content, Diff, Entry, Event, Output, ProcessInfo } from "./values.js";

/** Any bytes, as they travel. */
export type Base64 = string;

/** Returns content as bytes, with no copy if it is bytes already. */
export function toBuffer(content: Content): Buffer {
  if (typeof content === "string") {
    return Buffer.from(content);
  }
  return Buffer.from(content.buffer, content.byteOffset, content.byteLength);
}

export function encode(content: Content): Base64 {
  return toBuffer(content).toString("base64");
}

export function decode(bytes: Base64): Buffer {
  return Buffer.from(bytes, "base64");
}

export function decodeText(bytes: Base64): string {
  return decode(bytes).toString();
}

export interface OutputReply extends Pick<Output, "status" | "truncated" | "notes"> {
  stdout: Base64;
  stderr: Base64;
  timed_out: boolean;
}

export function parseOutput(reply: OutputReply): Output {
  const stdoutBytes = decode(reply.stdout);
  const stderrBytes = decode(reply.stderr);
  return {
    status: reply.status,
    ok: reply.status === 0,
    stdout: stdoutBytes.toString(),
    stderr: stderrBytes.toString(),
    stdoutBytes,
    stderrBytes,
    truncated: reply.truncated,
    timedOut: reply.timed_out,
    notes: reply.notes,
  };
}

/** The reply has the same fields, but its arguments and its folder are in base64. */
export function parseProcessInfo(reply: ProcessInfo): ProcessInfo {
  return { ...reply, arguments: reply.arguments.map(decodeText), cwd: decodeText(reply.cwd) };
}

export interface EntryReply extends Pick<Entry, "kind" | "size" | "mode"> {
  name: Base64;
  modified: number;
  target: Base64 | null;
}

export function parseEntry(reply: EntryReply): Entry {
  return {
    ...reply,
    name: decodeText(reply.name),
    nameBytes: decode(reply.name),
    modified: new Date(reply.modified * 1000),
    target: reply.target && decodeText(reply.target),
  };
}

export interface DiffReply extends Omit<Diff, "changes"> {
  /** A path that is not UTF-8 comes as a list of bytes. */
  changes: (Omit<Change, "path"> & { path: string | number[] })[];
}

export function parseDiff(reply: DiffReply): Diff {
  const changes = reply.changes.map(({ path, ...rest }) => ({
    path: typeof path === "string" ? path : Buffer.from(path).toString(),
    ...rest,
  }));
  return { ...reply, changes, patch: decodeText(reply.patch) };
}

export type EventReply = { time: string; event: string } & Record<string, unknown>;

export function parseEvent({ time, event, ...fields }: EventReply): Event {
  return { time, kind: event, fields };
}

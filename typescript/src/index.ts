/**
 * Run commands in a sandbox, on a private copy of a project.
 *
 * The real project does not change until the sandbox's changes are applied. Output, paths and
 * patches come from inside the sandbox, so do not trust them.
 *
 * @packageDocumentation
 */

export {
  AlreadyExistsError,
  CofferdamError,
  IsFolderError,
  NotFolderError,
  NotFoundError,
  OutOfSpaceError,
  PermissionDeniedError,
  StoppedError,
  TimedOutError,
  TooLargeError,
} from "./errors.js";
export type {
  ApplyOptions,
  AttachOptions,
  RunOptions,
  SandboxOptions,
  SpawnOptions,
} from "./options.js";
export type { Process } from "./process.js";
export { Sandbox } from "./sandbox.js";
export type * from "./values.js";
export type { Watcher } from "./watcher.js";

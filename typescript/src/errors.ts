// The errors that calls reject with. Each is a `CofferdamError`.

/** cofferdam could not do what was asked. A command that fails does not cause this. */
export class CofferdamError extends Error {
  /** What went wrong. */
  override readonly cause: string;
  /** What to do about it. */
  readonly hint: string | null;
  /** The code that Node's own functions give for the same failure, if there is one. */
  readonly code: string | undefined;

  constructor(cause: string, hint: string | null = null) {
    super(hint ? `${cause}; ${hint}` : cause);
    this.name = new.target.name;
    this.cause = cause;
    this.hint = hint;
  }
}

/** There is no such file, sandbox, checkpoint or process. */
export class NotFoundError extends CofferdamError {
  override readonly code = "ENOENT";
}

/** The path or the name is taken. */
export class AlreadyExistsError extends CofferdamError {
  override readonly code = "EEXIST";
}

/** The sandbox may not do that to the path, or the path is read-only. */
export class PermissionDeniedError extends CofferdamError {
  override readonly code = "EACCES";
}

/** A file was expected, and the path is a folder. */
export class IsFolderError extends CofferdamError {
  override readonly code = "EISDIR";
}

/** A folder was expected, and the path is something else. */
export class NotFolderError extends CofferdamError {
  override readonly code = "ENOTDIR";
}

/** The file is too large for `read`. `readStream` takes any size. */
export class TooLargeError extends CofferdamError {}

/** A disk is full, or a quota is used up. */
export class OutOfSpaceError extends CofferdamError {
  override readonly code = "ENOSPC";
}

/** A file operation took too long. A command that runs out of time does not cause this. */
export class TimedOutError extends CofferdamError {
  override readonly code = "ETIMEDOUT";
}

/** The sandbox has stopped or is closed, or the process has ended. */
export class StoppedError extends CofferdamError {}

const ERRORS_BY_KIND: Partial<Record<string, typeof CofferdamError>> = {
  not_found: NotFoundError,
  already_exists: AlreadyExistsError,
  permission_denied: PermissionDeniedError,
  is_folder: IsFolderError,
  not_folder: NotFolderError,
  too_large: TooLargeError,
  out_of_space: OutOfSpaceError,
  timed_out: TimedOutError,
  stopped: StoppedError,
};

/** An error as the bridge reports it. */
export interface ErrorReply {
  cause: string;
  hint: string | null;
  kind: string;
}

/** Returns the error for a reply of the bridge. */
export function parseError({ cause, hint, kind }: ErrorReply): CofferdamError {
  const ErrorType = ERRORS_BY_KIND[kind] ?? CofferdamError;
  return new ErrorType(cause, hint);
}

// The options of a sandbox and of its calls.

import type { Content, Path, TerminalSize } from "./values.js";

/** What a sandbox may do. Most of these work like the options of `cofferdam run` with their names. */
export interface SandboxOptions {
  /** Rules for the hosts and requests that it may reach. */
  allow?: readonly string[];
  /** Lets it install vetted packages. */
  packages?: boolean;
  /** Lets it read any public site. */
  web?: boolean;
  /** Lets `gh` read the project's repositories on GitHub. */
  github?: boolean;
  /** Carries edits both ways as they happen. */
  live?: boolean;
  /** Gives it a writable copy of the system folders, in which `sudo` works. */
  sudo?: boolean;
  /** Runs it on an image. */
  image?: string;
  /** Runs it on the system that `devcontainer.json` describes. */
  devcontainer?: boolean;
  /** Lets it use the host's GPUs. */
  gpu?: boolean;
  /** Runs it in a virtual machine, with a kernel of its own. */
  vm?: boolean;
  /** Gives it a Docker engine, in a virtual machine. */
  docker?: boolean;
  /** Runs it on another machine, such as `ssh://HOST`. */
  on?: string;
  /** Commands that run once, and whose result later sandboxes start from. */
  setup?: readonly string[];
  /** Paths of the host that it may read. */
  read?: readonly string[];
  /** Other projects that it may change, as with `--with`. */
  withProjects?: readonly string[];
  /** Variables to set inside. */
  env?: Readonly<Record<string, string>>;
  /** Any other settings, in TOML. */
  config?: string;
  /** Names the new sandbox, which is then kept even if nothing changed. */
  name?: string;
  /** Names a kept sandbox to start again. */
  resume?: string;
  /** With `false`, the sandbox and its forks are discarded when they are closed. */
  keep?: boolean;
  /** Lets it go on when it is disposed of or this program ends, until something closes it. */
  detached?: boolean;
}

/** How to run a command. */
export interface RunOptions {
  /** Where it starts, relative to the working folder. */
  cwd?: Path;
  /** Variables for this command alone. */
  env?: Readonly<Record<string, string>>;
  /** All of its standard input. */
  input?: Content;
  /** How long it may run before it is killed, with all that it has started. */
  timeoutMs?: number;
  /** A stream that is longer than this many bytes loses its middle. The default is 16 MiB. */
  maxOutput?: number;
  /** Kills the command when it is aborted. */
  signal?: AbortSignal;
}

/** How to start a command that is not waited for. */
export interface SpawnOptions extends Omit<RunOptions, "signal"> {
  /** Keeps its input open for `Process.write`. */
  openInput?: boolean;
  /** Runs it on a terminal of this size, which takes input too. */
  terminal?: TerminalSize;
  /** Lets it go on without this program. `attach` joins it again. */
  background?: boolean;
  /** A name to find it by in `processes`. */
  tag?: string;
}

/** How to join a command. */
export interface AttachOptions extends Pick<RunOptions, "maxOutput"> {
  /** Whether its output begins with the last MiB that it has written. The default is `true`. */
  replay?: boolean;
}

/** Which changes to apply. */
export interface ApplyOptions {
  /** Applies only these files and folders. Naming a file accepts its flags. */
  paths?: readonly Path[];
  /** Applies flagged changes too. */
  flagged?: boolean;
}

/** Writes the options of a sandbox as a layer of config, in TOML. */
export function toConfig(options: SandboxOptions): string {
  const settings = {
    "network.allow": options.allow,
    "files.read": options.read,
    "files.with": options.withProjects,
    "system.setup": options.setup,
    "system.image": options.image,
    "packages.enabled": options.packages,
    "network.web": options.web,
    "github.enabled": options.github,
    "files.live": options.live,
    "system.sudo": options.sudo,
    "system.devcontainer": options.devcontainer,
    "system.gpu": options.gpu,
    "vm.enabled": options.vm,
    "vm.docker": options.docker,
    on: options.on,
  };
  const lines = [];
  for (const [setting, value] of Object.entries(settings)) {
    if (value !== undefined && value !== false) {
      lines.push(`${setting} = ${toToml(value)}`);
    }
  }
  for (const [name, value] of Object.entries(options.env ?? {})) {
    lines.push(`env.set.${toToml(name)} = ${toToml(value)}`);
  }
  return lines.join("\n");
}

/** Writes a value in TOML. For these values that is JSON with DEL escaped. */
function toToml(value: string | boolean | readonly string[]): string {
  return JSON.stringify(value).replaceAll("\x7f", "\\u007f");
}

// Uses the installed package as a program would. The project holds the test world's sample.
//
// `crates/cli/tests/real/world/python_api.py` has the same scenarios. Each one that passes prints its
// name. With no arguments, all but the large ones run.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { createHash, randomBytes } from "node:crypto";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

import {
  AlreadyExistsError,
  CofferdamError,
  type FileEvent,
  IsFolderError,
  NotFolderError,
  NotFoundError,
  OutOfSpaceError,
  PermissionDeniedError,
  type Process,
  Sandbox,
  StoppedError,
  TooLargeError,
  type Watcher,
} from "cofferdam";

const MIB = 1 << 20;

async function fails(words: string, call: Promise<unknown>, kind = CofferdamError) {
  const error = await call.then(
    () => undefined,
    (thrown: unknown) => thrown,
  );
  assert(error instanceof kind && error instanceof CofferdamError, `${words}: ${String(error)}`);
  assert(error.message.includes(words), error);
  return error;
}

function commandLine(...words: string[]): string {
  return spawnSync(process.env.COMMAND ?? "", words, { encoding: "utf8" }).stdout;
}

async function readUntil(running: Process, words: string): Promise<string> {
  let seen = "";
  for await (const chunk of running) {
    seen += chunk.data.toString();
    if (seen.includes(words)) {
      return seen;
    }
  }
  assert.fail(`${words} is not in ${seen}`);
}

async function expectEvents(watcher: Watcher, events: FileEvent[]) {
  for (const event of events) {
    assert.deepEqual(await watcher.nextEvent(), event);
  }
}

async function waitForEvent(watcher: Watcher, kind: FileEvent["kind"], path: string) {
  for await (const event of watcher) {
    if (event.kind === kind && event.path === path) {
      return;
    }
  }
  assert.fail(`${path} was not ${kind}`);
}

function until(test: string): string {
  return `until ${test}; do sleep 0.02; done`;
}

const scenarios: Record<string, () => Promise<void>> = {
  async mistakes_in_the_options_are_explained() {
    await fails("is not a network rule", Sandbox.start(".", { allow: ["a*.test"] }));
    await fails("unknown key `memroy`", Sandbox.start(".", { config: "limits.memroy = 1" }));
    await fails("cannot find", Sandbox.start("/no/such/folder"), NotFoundError);
    await assert.rejects(Sandbox.start(".", { name: "\ud800" }), TypeError);
  },

  async commands_take_input_and_give_bounded_output() {
    await using box = await Sandbox.start(".", { allow: ["docs.test"], env: { A: 'é"\n' } });
    const input = Buffer.alloc(3 * MIB, 0xff);
    const output = await box.run('printf %s "$A$B"; pwd >&2; cat; exit 3', {
      cwd: "src",
      env: { B: "b" },
      input,
    });
    assert(output.status === 3 && !output.ok && output.stderr.endsWith("/src\n"));
    assert(
      output.stdoutBytes.equals(Buffer.concat([Buffer.from('é"\nb'), input])) && !output.truncated,
    );
    assert((await box.run(["curl", "-fs", "http://docs.test"])).ok);
    assert.match((await box.run("curl -s http://evil.test")).notes[0] ?? "", /--allow evil.test/);
    assert.equal((await box.run(["no-such-program"])).status, 127);
    const flood = await box.run("echo first; head -c 1M /dev/zero; echo last", { maxOutput: 1000 });
    assert(flood.ok && flood.truncated && flood.stdout.length < 1100);
    assert(flood.stdout.startsWith("first") && flood.stdout.endsWith("last\n"));
    const events = await box.events();
    assert.equal(events.find((event) => event.kind === "refused")?.fields.host, "evil.test");
    assert.equal((await box.events(2)).length, events.length - 2);
    await box.close();
    await fails("closed", box.run("true"), StoppedError);
  },

  async a_timeout_or_a_kill_ends_every_child() {
    await using box = await Sandbox.start();
    const children = "setsid sleep 981 & (setsid sleep 981 &); timeout 999 sleep 981 &";
    const allUp = until("test $(pgrep -cxf 'sleep 981') = 3");
    await using running = await box.spawn(`${children} ${allUp}; echo up; wait`);
    await readUntil(running, "up");
    await running.kill();
    assert.equal((await running.wait()).status, 137);
    assert.equal((await box.run(["pgrep", "-xf", "sleep 981"])).status, 1);

    const output = await box.run(`${children} wait`, { timeoutMs: 1000 });
    assert(output.timedOut && output.status === 124);
    assert.equal((await box.run(["pgrep", "-xf", "sleep 981"])).status, 1);
    assert((await box.run("kill -STOP $PPID; sleep 1000", { timeoutMs: 200 })).timedOut);
  },

  async what_a_command_leaves_behind_can_still_write() {
    await using box = await Sandbox.start();
    const writes = `${until("test -e /tmp/go")}; head -c 3M /dev/zero && echo >&2 && touch /tmp/alive`;
    assert.equal((await box.run(`(${writes}) & echo left`)).stdout, "left\n");
    assert(
      (await box.run(`touch /tmp/go; ${until("test -e /tmp/alive")}`, { timeoutMs: 60_000 })).ok,
    );
  },

  async only_a_background_process_goes_on_when_its_output_is_not_read() {
    await using box = await Sandbox.start();
    const waiting = await box.spawn("head -c 3M /dev/zero; touch /tmp/waited");
    const going = await box.spawn("head -c 3M /dev/zero; touch /tmp/gone", { background: true });
    assert(
      (
        await box.run(`${until("test -e /tmp/gone")}; test ! -e /tmp/waited`, {
          timeoutMs: 100_000,
        })
      ).ok,
    );
    const [whole, part] = [await waiting.wait(), await going.wait()];
    assert.deepEqual([whole.stdout.length, whole.truncated], [3 * MIB, false]);
    assert(part.stdout.length < 2 * MIB && part.truncated);
  },

  async a_process_takes_input_and_signals() {
    await using box = await Sandbox.start(".", { config: "network.publish = ['0:8000']" });
    const running = await box.spawn("echo $$; cat", { openInput: true });
    assert.equal(Number(await readUntil(running, "\n")), running.pid);
    await Promise.all(["o", "n", "e", "\n"].map((letter) => running.write(letter)));
    assert.equal(await readUntil(running, "\n"), "one\n");
    await fails("has no terminal", running.resize({ rows: 10, columns: 10 }));
    await fails("99 is not a signal", running.signal(99));
    await running.closeInput();
    assert((await running.wait()).ok);
    await fails("has ended", running.write("late"), StoppedError);

    await using server = await box.spawn("exec python3 -um http.server 8000");
    await readUntil(server, "Serving");
    await fails("input is not open", server.write("a"));
    const page = await fetch(`http://127.0.0.1:${String(await box.published(8000))}/README`);
    assert.equal(await page.text(), "one\ntwo\nthree\n");
    await server.signal("SIGTERM");
    assert.equal((await server.wait()).status, 143);
  },

  async a_terminal_takes_keys_and_is_resized() {
    await using box = await Sandbox.start();
    await using shell = await box.spawn(["sh"], {
      terminal: { rows: 24, columns: 80 },
      env: { PS1: "> " },
    });
    await shell.write("stty size; echo $TERM >&2\n");
    assert.match(await readUntil(shell, "xterm-256color"), /24 80/);
    await shell.resize({ rows: 50, columns: 132 });
    // In a virtual machine or on another one, keys can overtake a new size.
    const isResized = until("stty size | grep -q 132");
    await shell.write(`sh -c '${isResized}; stty size; exec sleep 1000'\n`);
    await readUntil(shell, "50 132");
    await shell.write("\x03");
    await readUntil(shell, "> ");
    await shell.closeInput();
    assert.equal((await shell.wait()).status, 130);
  },

  async a_background_process_outlives_its_program() {
    // This program closes nothing, and must end all the same.
    const start = `
      import { Sandbox } from ${JSON.stringify(import.meta.resolve("cofferdam"))};
      const box = await Sandbox.start(".", { name: "lasting", detached: true });
      const script = "head -c 3M /dev/zero; echo early; touch /tmp/up; read line; echo $line; exit 4";
      await box.spawn(script, { background: true, openInput: true, tag: "job" });
      await box.spawn(["sleep", "982"]);`;
    spawnSync(process.execPath, ["--input-type=module", "-e", start], { stdio: "inherit" });

    await fails(
      "already has a sandbox",
      Sandbox.start(".", { name: "lasting" }),
      AlreadyExistsError,
    );
    const first = await Sandbox.connect("lasting");
    assert(
      (await first.run(until("test -e /tmp/up && ! pgrep -xf 'sleep 982'"), { timeoutMs: 60_000 }))
        .ok,
    );
    const job = (await first.processes()).find((each) => each.background);
    assert(job);
    assert.deepEqual(
      [job.tag, job.status, job.arguments[0], job.cwd],
      ["job", null, "sh", process.cwd()],
    );
    const joined = await first.attach(job.id);
    const replayed = await readUntil(joined, "early\n");
    assert(MIB <= replayed.length && replayed.length < 2 * MIB);
    await joined.close();
    await first.disconnect();
    assert(!(await first.isRunning()) && commandLine("ls").includes("running"));

    await using box = await Sandbox.connect("lasting");
    const running = await box.attach(job.id, { replay: false });
    await running.write("late\n");
    const output = await running.wait();
    assert.deepEqual([output.stdout, output.status, output.truncated], ["late\n", 4, false]);
    const again = await (await box.attach(job.id)).wait();
    assert(again.stdout.endsWith("early\nlate\n") && again.truncated && again.status === 4);
    await fails("no process numbered 99", box.attach(99), NotFoundError);
    assert(await box.isRunning());
    commandLine("stop");
    assert(!(await box.isRunning()));
    await fails("has stopped", box.run("true"), StoppedError);
    await fails("has stopped", Sandbox.connect("lasting"), StoppedError);
    await (await Sandbox.start(".", { resume: "lasting" })).discard();
    await fails("has no sandbox", Sandbox.connect("lasting"), NotFoundError);
  },

  async files_are_listed_moved_and_removed() {
    const secret = `${homedir()}/secret`;
    writeFileSync(secret, "canary");
    await using box = await Sandbox.start(".", { keep: false });
    const names = async (path?: string) => (await box.listFiles(path)).map((entry) => entry.name);
    const odd = Buffer.from("-new/a\n\xff", "latin1");
    await box.write(odd, "\0");
    assert.deepEqual(await box.read(odd), Buffer.of(0));
    assert.deepEqual((await box.listFiles("-new"))[0]?.nameBytes, odd.subarray(5));
    assert((await box.diff()).changes.some((change) => change.path === odd.toString()));
    await box.run(["ln", "-s", secret, "link"]);
    await fails("No such file", box.read("link"));
    await box.write("link", "overwritten");
    assert.equal(readFileSync(secret, "utf8"), "canary");
    const link = await box.stat("link");
    assert.deepEqual([link.kind, link.target], ["link", secret]);

    await box.run("chmod 640 README; touch -d @1000000000.5 README");
    const readme = await box.stat("README");
    assert.deepEqual([readme.name, readme.size, readme.mode], ["README", 14, 0o640]);
    assert.deepEqual([readme.modified.getTime(), readme.target], [1000000000500, null]);
    assert((await box.createFolder("a/b/")) && !(await box.createFolder("a/b")));
    await box.rename("src", "a/c/moved");
    await box.rename("a/c/moved/deep", "/tmp/far/deep");
    assert.equal(String(await box.read("/tmp/far/deep/lib.txt")), "lib\n");
    assert.deepEqual(await names("a/c/moved"), ["main.txt"]);

    await box.run("ln -s /tmp/far a/b/out");
    for (const whole of [".", "a/..", "/", process.cwd()]) {
      await fails("cannot remove", box.remove(whole));
    }
    await box.remove("a");
    assert.deepEqual(await names(), ["-new", ".git", "README", "link"]);
    assert.equal((await box.stat("/tmp/far/deep")).kind, "folder");
  },

  async errors_about_files_are_typed() {
    await using box = await Sandbox.start();
    for (const call of ["read", "stat", "listFiles", "remove", "watch"] as const) {
      const error = await fails("missing in the sandbox", box[call]("missing"), NotFoundError);
      assert.equal(error.code, "ENOENT");
    }
    await fails("missing", box.rename("missing", "new/b"), NotFoundError);
    await fails("missing", box.readStream("missing").next(), NotFoundError);
    await fails("src", box.read("src"), IsFolderError);
    await fails("src", box.writeStream("src", ["a"]), IsFolderError);
    await fails("README", box.listFiles("README"), NotFolderError);
    await fails("README", box.createFolder("README"), AlreadyExistsError);
    await fails("/usr/new", box.write("/usr/new", ""), PermissionDeniedError);
    await box.run("touch /tmp/closed; chmod 0 /tmp/closed; mkfifo /tmp/pipe");
    await fails("closed", box.read("/tmp/closed"), PermissionDeniedError);
    assert.equal((await box.read("/tmp/pipe")).length, 0);
    await fails(
      "/dev/full",
      box.writeStream("/dev/full", [Buffer.alloc(3 * MIB)]),
      OutOfSpaceError,
    );
    assert.deepEqual((await box.diff()).changes, []);
  },

  async files_are_streamed() {
    const content = randomBytes(3 * MIB + 1);
    await using box = await Sandbox.start();
    await box.writeStream("/tmp/new/whole", Readable.from([content]));
    const hash = createHash("sha256").update(content).digest("hex");
    assert((await box.run("sha256sum /tmp/new/whole")).stdout.includes(hash));
    assert(content.equals(await buffer(box.readStream("/tmp/new/whole"))));
    await box.writeStream("/tmp/new/whole", []);
    assert((await box.readStream("/tmp/new/whole").next()).done);
    const endless = box.readStream("/dev/zero");
    assert((await endless.next()).value);
    await endless.return();
    assert((await box.run(until("! pgrep -f '[-]-files read'"), { timeoutMs: 60_000 })).ok);
  },

  async changes_are_watched() {
    await using box = await Sandbox.start(".", { keep: false });
    await using shallow = await box.watch("src");
    const deep = await box.watch("src", { recursive: true });
    assert.deepEqual([await shallow.nextEvent(50), await box.processes()], [null, []]);
    await box.run("cd src; echo more >>deep/lib.txt; chmod +x main.txt; mv main.txt b; rm b");
    const atTop: FileEvent[] = [
      { kind: "attributes", path: "main.txt" },
      { kind: "renamed", path: "main.txt" },
      { kind: "created", path: "b" },
      { kind: "removed", path: "b" },
    ];
    await expectEvents(shallow, atTop);
    await expectEvents(deep, [{ kind: "modified", path: "deep/lib.txt" }, ...atTop]);

    await box.write("src/x/y/z", "");
    await waitForEvent(deep, "created", "x/y/z");
    await box.remove("src/x/y/z");
    await waitForEvent(deep, "removed", "x/y/z");
    await deep.close();
    assert.equal(await deep.nextEvent(), null);
    const watcher = await box.watch();
    commandLine("stop");
    await fails("has stopped", watcher.nextEvent(), StoppedError);
  },

  async a_fork_has_the_files_the_home_and_the_policy() {
    await using box = await Sandbox.start(".", { allow: ["docs.test"], keep: false });
    await box.run("echo kept >README; mkdir ~/own; echo mine >~/own/tool; chmod 750 ~/own/tool");
    await box.checkpoint("good");
    await box.write("README", "spoilt\n");
    await fails("its checkpoints are: good", box.rewind("bad"), NotFoundError);
    await box.rewind("good");
    await using fork = await box.fork();
    assert.equal(String(await fork.read("README")), "kept\n");
    assert((await fork.run("curl -fs http://docs.test")).ok);
    assert.equal((await fork.run("stat -c %a ~/own/tool; cat ~/own/tool")).stdout, "750\nmine\n");
    assert((await fork.run("echo forked | tee -a README ~/own/tool")).ok);
    await fork.discard();
    await fails("stopped", fork.run("true"), StoppedError);
    assert.equal((await box.run("cat README ~/own/tool")).stdout, "kept\nmine\n");
  },

  async a_question_is_answered() {
    await using box = await Sandbox.start(".", { config: "network.ask = ['docs.test']" });
    for (const answer of ["deny", "approve"] as const) {
      const request = await box.spawn("curl -fs http://docs.test");
      let question;
      while (!(question = (await box.questions())[0])) {
        await sleep(20);
      }
      assert.match(question.request, /docs.test/);
      await box[answer](question.id);
      assert.equal((await request.wait()).ok, answer === "approve");
    }
  },

  async only_what_was_reviewed_is_applied() {
    await using box = await Sandbox.start();
    await box.write("README", "kept\n");
    const stale = await box.diff();
    await box.write(".envrc", "echo run by the host\n");
    await fails("has changed since it was reviewed", box.apply(stale));
    const diff = await box.diff();
    assert.match(diff.patch, /\+kept/);
    assert.deepEqual(
      diff.changes.map((change) => change.flags.length > 0),
      [true, false],
    );
    assert.notEqual(readFileSync("README", "utf8"), "kept\n");
    const applied = await box.apply(diff);
    assert(applied.changes === 1 && applied.held[0]?.startsWith(".envrc: "));
    assert(readFileSync("README", "utf8") === "kept\n" && !existsSync(".envrc"));
    assert(await box.close());
    assert(commandLine("ls").includes(box.name) && !commandLine("ls").includes("running"));
    await using again = await Sandbox.start(".", { resume: box.name });
    assert.equal((await again.apply(await again.diff(), { flagged: true })).changes, 1);
    assert(existsSync(".envrc"));
  },

  async calls_run_side_by_side_and_can_be_cancelled() {
    await using box = await Sandbox.start();
    const waits = box.run(`${until("test -e /tmp/go")}; echo went`);
    const numbers = [...Array(30).keys()];
    const outputs = await Promise.all(numbers.map((number) => box.run(`echo ${number}`)));
    assert.deepEqual(
      outputs.map((output) => Number(output.stdout)),
      numbers,
    );
    await box.write("/tmp/first", "a".repeat(2 * MIB));
    await box.writeStream("/tmp/go", box.readStream("/tmp/first"));
    assert((await waits).stdout === "went\n" && (await box.stat("/tmp/go")).size === 2 * MIB);

    const controller = new AbortController();
    const sleeper = box.run(["sleep", "987"], { signal: controller.signal });
    await box.run(until("pgrep -xf 'sleep 987'"));
    controller.abort();
    await assert.rejects(sleeper, { name: "AbortError" });
    assert.equal((await box.run(["pgrep", "-xf", "sleep 987"])).status, 1);
  },

  async large_files_take_bounded_memory() {
    await using box = await Sandbox.start();
    await box.writeStream("/tmp/large", Array<Buffer>(300).fill(Buffer.alloc(MIB, "a")));
    let size = 0;
    for await (const piece of box.readStream("/tmp/large")) {
      size += piece.length;
    }
    assert.equal(size, 300 * MIB);
    assert(process.resourceUsage().maxRSS < 250 << 10, String(process.resourceUsage().maxRSS));
    await fails("over 256 MiB", box.read("/dev/zero"), TooLargeError);
  },
};

const wanted = process.argv.slice(2);
for (const [name, scenario] of Object.entries(scenarios)) {
  if (wanted.length > 0 ? wanted.includes(name) : !name.startsWith("large")) {
    await scenario();
    assert.equal(commandLine("ls"), "", name);
    console.log(name);
  }
}

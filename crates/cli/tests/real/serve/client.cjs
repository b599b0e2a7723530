// Drives `cofferdam serve` with E2B's official JavaScript client: client.cjs SCENARIO...
const assert = require("node:assert/strict");
const { execFileSync } = require("node:child_process");
const { randomBytes } = require("node:crypto");
const { setTimeout: sleep } = require("node:timers/promises");
const e2b = require("e2b");

const { Sandbox, Template } = e2b;
const { deepEqual: same, rejects } = assert;

async function waitUntil(isTrue) {
  const deadline = Date.now() + 60_000;
  while (!(await isTrue())) {
    assert(Date.now() < deadline, "gave up waiting");
    await sleep(50);
  }
}

const run = async (sandbox, script, options) => (await sandbox.commands.run(script, options)).stdout.trim();

async function listed(options) {
  const paginator = Sandbox.list(options);
  const found = [];
  while (paginator.hasNext) found.push(...(await paginator.nextItems()));
  return found.map((info) => info.sandboxId);
}

async function inSandbox(options, use) {
  const sandbox = await Sandbox.create(options);
  const result = await use(sandbox);
  assert(await sandbox.kill());
  return result;
}

const scenarios = {
  async life_cycle() {
    const metadata = { owner: "a&b=c %20é" };
    const first = await Sandbox.create({ metadata, timeoutMs: 100_000 });
    const second = await Sandbox.create({ idempotencyKey: "once" });
    const ids = [first.sandboxId, second.sandboxId];
    same((await Sandbox.create({ idempotencyKey: "once" })).sandboxId, ids[1]);
    const info = await first.getInfo();
    same([info.metadata, info.state, info.templateId], [metadata, "running", "base"]);
    same(await listed({ limit: 1 }), ids.toReversed());
    same(await listed({ limit: 1, order: "asc" }), ids);
    same(await listed({ query: { metadata } }), [ids[0]]);
    same(await listed({ query: { startedAfter: (await second.getInfo()).startedAt } }), [ids[1]]);

    await first.setTimeout(1_000_000);
    assert((await first.getInfo()).endAt > Date.now() + 900_000);
    same(await run(await Sandbox.connect(ids[0]), "echo $COFFERDAM"), ids[0]);
    const waiting = await first.commands.run("sleep 100", { background: true });
    assert((await first.isRunning()) && (await first.kill()));
    await rejects(waiting.wait(), /was not found/);
    assert(!(await first.isRunning()) && !(await first.kill()));
    await rejects(first.getInfo(), e2b.SandboxNotFoundError);
    await second.setTimeout(1000);
    await waitUntil(async () => (await listed()).length === 0);
  },

  commands: () =>
    inSandbox({ envs: { A: "sandbox's", B: "sandbox's" } }, async (sandbox) => {
      const { commands } = sandbox;
      same(await run(sandbox, "echo $A $B; cat", { envs: { B: "command's" } }), "sandbox's command's");
      same(await run(sandbox, "pwd", { cwd: "/tmp" }), "/tmp");
      await rejects(run(sandbox, "true", { cwd: "/missing" }), e2b.InvalidArgumentError);
      const heard = [];
      const listeners = { onStdout: (text) => heard.push(text), onStderr: (text) => heard.push(text) };
      await rejects(run(sandbox, "echo é; echo b >&2; exit 3", listeners), { exitCode: 3, stderr: "b\n" });
      same(heard.sort(), ["b\n", "é\n"]);

      const started = await commands.run("cat", { background: true, stdin: true });
      await started.disconnect();
      same((await commands.list()).map((info) => [info.pid, info.args.at(-1)]), [[started.pid, "cat"]]);
      const joined = await commands.connect(started.pid);
      await commands.sendStdin(started.pid, "one ");
      const input = commands.streamInput(started.pid);
      await input.send("two");
      await input.close();
      await commands.closeStdin(started.pid);
      same((await joined.wait()).stdout, "one two");

      const sleeper = await commands.run("sleep 100", { background: true });
      assert(await sleeper.kill());
      await rejects(sleeper.wait(), e2b.CommandExitError);
      assert(!(await commands.kill(sleeper.pid)));
      await rejects(commands.connect(sleeper.pid), e2b.NotFoundError);
      await rejects(run(sandbox, "sleep 100", { timeoutMs: 500 }), e2b.TimeoutError);
      await waitUntil(async () => (await commands.list()).length === 0);
    }),

  terminals: () =>
    inSandbox({}, async ({ pty }) => {
      const size = { rows: 24, cols: 80 };
      const terminal = await pty.create({ ...size, envs: { A: "a" }, onData() {} });
      await terminal.disconnect();
      let shown = "";
      const joined = await pty.connect(terminal.pid, { onData: (bytes) => (shown += Buffer.from(bytes)) });
      await pty.resize(terminal.pid, { rows: 30, cols: 100 });
      await pty.sendInput(terminal.pid, Buffer.from("echo $A $(stty size); exit\n"));
      await joined.wait();
      assert.match(shown, /a 30 100\r\n/);
      const other = await pty.create({ ...size, onData() {} });
      assert(await pty.kill(other.pid));
      await rejects(other.wait(), e2b.CommandExitError);
    }),

  files: () =>
    inSandbox({}, async (sandbox) => {
      const { files } = sandbox;
      same((await files.write("deep/er/a.txt", "é")).path, "/home/user/deep/er/a.txt");
      same(await files.read("~/deep/er/a.txt"), "é");
      const data = new Uint8Array(randomBytes(300_000));
      for (const options of [{}, { gzip: true }, { useOctetStream: true }]) {
        await files.write("/tmp/data", data.buffer, options);
        same(await files.read("/tmp/data", { format: "bytes" }), data);
        await files.write("/tmp/data", "");
      }
      await files.write("/tmp/data", new Blob([data]).stream());
      same(await new Response(await files.read("/tmp/data", { format: "stream" })).bytes(), data);
      same((await files.read("/tmp/data", { format: "blob" })).size, data.length);
      await files.write([{ path: 'deep/"b"; é', data: "b" }, { path: "deep/empty", data: "" }]);
      same([await files.read('deep/"b"; é'), await files.read("deep/empty")], ["b", ""]);

      await run(sandbox, "chmod 640 deep/er/a.txt; touch -d @86400 deep/er/a.txt; ln -s er deep/link");
      const info = await files.getInfo("deep/er/a.txt");
      same([info.type, info.size, info.mode, +info.modifiedTime], ["file", 2, 0o640, 86_400_000]);
      same((await files.getInfo("deep/link")).symlinkTarget, "er");
      const names = (await files.list("deep", { depth: 2 })).map((entry) => entry.name);
      same(names.slice(1), ["empty", "er", "a.txt", "link"]);
      assert((await files.makeDir("new/folder")) && !(await files.makeDir("new/folder")));
      same((await files.rename("deep/er", "moved/here")).type, "dir");
      assert((await files.exists("moved/here/a.txt")) && !(await files.exists("deep/er")));
      await files.remove("moved");
      for (const call of ["read", "getInfo", "list"]) await rejects(files[call]("moved"), e2b.FileNotFoundError);

      const form = new FormData();
      form.append("file", new Blob(["sent"]));
      await fetch(await sandbox.uploadUrl("signed", { useSignatureExpiration: 60 }), { method: "POST", body: form });
      const download = await sandbox.downloadUrl("signed");
      same(await (await fetch(download)).text(), "sent");
      same((await fetch(download.replace("=signed", "=other"))).status, 401);
    }),

  watching: () =>
    inSandbox({}, async (sandbox) => {
      await sandbox.files.makeDir("top/sub");
      const events = [];
      const options = { recursive: true, includeEntry: true };
      const watch = await sandbox.files.watchDir("top", (event) => events.push(event), options);
      await run(sandbox, "cd top; echo >sub/a; rm sub/a; mkdir last");
      await waitUntil(() => events.at(-1)?.name === "last");
      await watch.stop();
      const seen = events.map((event) => `${event.type} ${event.name}`);
      same(seen, ["create sub/a", "write sub/a", "remove sub/a", "create last"]);
      same(events.at(-1).entry.type, "dir");
      await rejects(sandbox.files.watchDir("missing", () => {}), e2b.FileNotFoundError);
    }),

  async pausing() {
    await inSandbox({}, async (sandbox) => {
      const sleeper = await sandbox.commands.run("echo kept >note; sleep 100", { background: true });
      await sleeper.disconnect();
      assert((await sandbox.pause()) && !(await sandbox.pause()) && !(await sandbox.isRunning()));
      same(await listed({ query: { state: ["paused"] } }), [sandbox.sandboxId]);
      await rejects(run(sandbox, "true"), /was not found/);
      await sandbox.connect();
      same((await sandbox.commands.list()).map((info) => info.pid), [sleeper.pid]);
      await waitUntil(() => sandbox.files.exists("note"));
      await sandbox.pause({ mode: "filesystem" });
      await sandbox.connect();
      same([await sandbox.commands.list(), await sandbox.files.exists("note")], [[], true]);
    });
    const sleepy = await Sandbox.create({ timeoutMs: 1000, lifecycle: { onTimeout: "pause", autoResume: true } });
    await waitUntil(async () => (await sleepy.getInfo()).state === "paused");
    await sleepy.setTimeout(100_000);
    same(await run(sleepy, "echo awake"), "awake");
    await sleepy.kill();
  },

  ports: () =>
    inSandbox({}, async (sandbox) => {
      await sandbox.files.write("page", "from inside");
      const server = await sandbox.commands.run("python3 -m http.server 8000", { background: true });
      await server.disconnect();
      // Like a browser, curl takes every name beneath `localhost` for this machine.
      const get = (token) =>
        `${execFileSync("curl", ["-s", "-H", `E2b-Traffic-Access-Token: ${token}`, `${sandbox.getHost(8000)}/page`])}`;
      await waitUntil(() => get(sandbox.trafficAccessToken) === "from inside");
      same(JSON.parse(get("wrong")).code, 401);
    }),

  async copies() {
    const snapshot = await inSandbox({ envs: { A: "a" } }, async (original) => {
      await original.files.write("note", "first");
      const snapshot = await original.createSnapshot();
      await original.files.write("note", "second");
      const [fork] = await original.fork();
      same(await run(fork, "cat note; echo $A"), "seconda");
      await fork.kill();
      same(await original.listSnapshots().nextItems(), [snapshot]);
      return snapshot;
    });
    same(await inSandbox({ template: snapshot.snapshotId }, (restored) => run(restored, "cat note")), "first");
    assert(await Sandbox.deleteSnapshot(snapshot.snapshotId));
  },

  async refusals() {
    await rejects(Sandbox.create({ apiKey: "e2b_wrong0123456789abcdef" }), e2b.AuthenticationError);
    await rejects(Sandbox.create("missing"), /--template missing=FILE/);
    await inSandbox({}, async (sandbox) => {
      await rejects(run(sandbox, "id", { user: "root" }), /--sudo/);
      for (const call of [
        () => sandbox.getMetrics(),
        () => sandbox.files.write("a", "a", { metadata: { key: "value" } }),
        () => Sandbox.create({ volumeMounts: { "/data": "volume" } }),
      ]) {
        await rejects(call, /cofferdam does not support/);
      }
    });
  },

  async network() {
    const script = "for h in docs a.site evil; do curl -fso /dev/null $h.test && echo $h; done; :";
    const reached = (options) => inSandbox(options, (sandbox) => run(sandbox, script));
    await inSandbox({}, async (sandbox) => {
      await sandbox.updateNetwork({ allowInternetAccess: false });
      same(await run(sandbox, script), "");
    });
    same(await reached({ network: { denyOut: ["docs.test"] } }), "a.site");
    same(await reached({ network: { denyOut: [e2b.ALL_TRAFFIC], allowOut: ["docs.test", "evil.test"] } }), "docs");
  },

  async templates() {
    same(await inSandbox({ template: "own" }, (sandbox) => run(sandbox, "cat /etc/note")), "set up");
    const definition = Template({ fileContextPath: "context" })
      .fromBaseImage()
      .runCmd("id -un >/etc/builder; echo printed", { user: "root" })
      .setWorkdir("/opt/app")
      .copy("a.txt", "b.txt")
      .setEnvs({ A: "variable" })
      .setStartCmd("echo started >/tmp/ready", e2b.waitForFile("/tmp/ready"));
    const log = [];
    const build = await Template.build(definition, "app:v1", { onBuildLogs: (entry) => log.push(entry.message) });
    assert(log.includes("printed") && (await Template.exists("app:v1")));
    same((await Template.getBuildStatus(build)).status, "ready");
    const script = "cat /etc/builder b.txt; echo $A; ls /tmp/ready";
    same(await inSandbox({ template: "app:v1" }, (sandbox) => run(sandbox, script)), "root\navariable\n/tmp/ready");
    await rejects(Template.build(Template().fromTemplate("own").runCmd("exit 7"), "bad"), /status 7/);
    assert((await Sandbox.deleteSnapshot(build.templateId)) && !(await Template.exists("app:v1")));
  },
};

(async () => {
  for (const name of process.argv.slice(2)) {
    console.error(name);
    await scenarios[name]();
  }
})();

// Try several fixes at once, each in its own fork, and review the smallest that passes a test.
//
//   node best_of_n.js PROJECT 'TEST COMMAND' 'FIX 1' 'FIX 2' ...
//
// A fix can be any command, such as an agent. The winner is applied only if you answer yes.

import { createInterface } from "node:readline";

import { type Diff, Sandbox } from "cofferdam";

interface Attempt {
  fix: string;
  fork: Sandbox;
  /** Its changes, if they pass the test. */
  diff: Diff | undefined;
}

async function attempt(base: Sandbox, fix: string, test: string): Promise<Attempt> {
  const fork = await base.fork();
  const options = { timeoutMs: 600_000 };
  const passes = (await fork.run(fix, options)).ok && (await fork.run(test, options)).ok;
  return { fix, fork, diff: passes ? await fork.diff() : undefined };
}

/** A patch comes from inside, so it must not be able to steer the terminal. */
function printable(text: string): string {
  return text.replace(/[^\P{C}\n\t]/gu, "?");
}

async function confirm(question: string): Promise<boolean> {
  console.log(question);
  for await (const answer of createInterface({ input: process.stdin })) {
    process.stdin.destroy();
    return answer === "y";
  }
  return false;
}

async function main([project, test = "true", ...fixes]: string[]): Promise<number> {
  await using base = await Sandbox.start(project);
  const attempts = await Promise.all(fixes.map((fix) => attempt(base, fix, test)));
  const size = ({ diff }: Attempt) => diff?.patch.length ?? Number.MAX_SAFE_INTEGER;
  const [winner, ...losers] = attempts.sort((a, b) => size(a) - size(b));
  await Promise.all(losers.map(({ fork }) => fork.discard()));
  if (!winner?.diff) {
    await winner?.fork.discard();
    console.log("no fix passed");
    return 1;
  }

  console.log(printable(winner.diff.patch));
  if (await confirm(`apply the changes of: ${winner.fix}? [y/N]`)) {
    // Giving the diff applies exactly what was shown. Flagged changes stay behind.
    const applied = await winner.fork.apply(winner.diff);
    console.log(`applied ${applied.changes} change(s)`);
  }
  if (await winner.fork.close()) {
    console.log(`next: cofferdam review -s ${winner.fork.name}`);
  }
  return 0;
}

process.exitCode = await main(process.argv.slice(2));

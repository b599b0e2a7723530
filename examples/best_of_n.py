"""Try several fixes at once, each in its own fork, and review the smallest that passes a test.

python best_of_n.py PROJECT 'TEST COMMAND' 'FIX 1' 'FIX 2' ...

A fix can be any command, such as an agent. The winner is applied only if you answer yes.
"""

import asyncio
import sys
from dataclasses import dataclass

from cofferdam import AsyncSandbox, Diff


@dataclass
class Attempt:
    """A fix that has passed the test."""

    fix: str
    fork: AsyncSandbox
    diff: Diff


async def attempt(base: AsyncSandbox, fix: str, test: str) -> Attempt | None:
    fork = await base.fork()
    if (await fork.run(fix, timeout=600)).ok and (await fork.run(test, timeout=600)).ok:
        return Attempt(fix, fork, await fork.diff())
    await fork.discard()
    return None


def printable(text: str) -> str:
    """A patch comes from inside, so it must not be able to steer the terminal."""
    return "".join(c if c.isprintable() or c in "\n\t" else "?" for c in text)


async def main(project: str, test: str, *fixes: str) -> int:
    async with AsyncSandbox(project) as base:
        attempts = await asyncio.gather(*(attempt(base, fix, test) for fix in fixes))
    passed = sorted(filter(None, attempts), key=lambda each: len(each.diff.patch))
    if not passed:
        print("no fix passed")
        return 1
    winner, *losers = passed
    for loser in losers:
        await loser.fork.discard()

    print(printable(winner.diff.patch))
    print(f"apply the changes of: {winner.fix}? [y/N]", flush=True)
    if sys.stdin.readline().strip() == "y":
        # Giving the diff applies exactly what was shown. Flagged changes stay behind.
        applied = await winner.fork.apply(winner.diff)
        print(f"applied {applied.changes} change(s)")
    if await winner.fork.close():
        print(f"next: cofferdam review -s {winner.fork.name}")
    return 0


if __name__ == "__main__":
    sys.exit(asyncio.run(main(*sys.argv[1:])))

"""Try five fixes at once, each in its own fork, and apply the first whose test passes.

python five_forks.py PROJECT 'TEST COMMAND' 'FIX 1' ... 'FIX 5'
"""

import asyncio
import sys
from contextlib import AsyncExitStack

from cofferdam import AsyncSandbox


async def main(project: str, test: str, *fixes: str) -> int:
    async with AsyncSandbox(project, keep=False) as base, AsyncExitStack() as closing:
        forks = [await closing.enter_async_context(await base.fork()) for _ in fixes]
        runs = (
            fork.run(f"{fix} && {test}", timeout=600)
            for fork, fix in zip(forks, fixes, strict=True)
        )
        for fork, fix, output in zip(forks, fixes, await asyncio.gather(*runs), strict=True):
            if output.ok:
                applied = await fork.apply()
                print(f"applied {applied.changes} change(s) of: {fix}")
                return 0
    print("no fix passed")
    return 1


if __name__ == "__main__":
    sys.exit(asyncio.run(main(*sys.argv[1:])))

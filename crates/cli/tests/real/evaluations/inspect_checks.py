"""Runs each of Inspect's own checks of a sandbox provider, and prints how it ended."""

import asyncio
import traceback

from inspect_ai.util._sandbox import self_check
from inspect_ai.util._sandbox.registry import registry_find_sandboxenv


async def main():
    provider = registry_find_sandboxenv("cofferdam")
    await provider.task_init("checks", None)
    environments = await provider.sample_init("checks", None, {})
    for name in self_check.__all__:
        try:
            await getattr(self_check, name)(environments["default"])
            print(name, "passed")
        except Exception as error:
            traceback.print_exc()
            # A check that expects one error turns any other into an `AssertionError`.
            print(name, type(error.__context__ or error).__name__)
    await provider.sample_cleanup("checks", None, environments, False)


asyncio.run(main())

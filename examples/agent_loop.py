"""The smallest coding agent: a model with one tool, a shell in a sandbox.

ANTHROPIC_API_KEY=... python agent_loop.py PROJECT 'TASK'

The key stays in this process, the sandbox has no network, and its work waits for review.
"""

import json
import os
import sys
from typing import Any
from urllib.request import Request, urlopen

from cofferdam import Sandbox

MOST_TURNS = 30
TOOL = {
    "name": "bash",
    "description": "Run a command",
    "input_schema": {"type": "object", "properties": {"command": {"type": "string"}}},
}


def ask_model(messages: list[dict[str, Any]]) -> Any:
    body = {"model": "claude-sonnet-4-5", "max_tokens": 4096, "tools": [TOOL], "messages": messages}
    headers = {
        "x-api-key": os.environ["ANTHROPIC_API_KEY"],
        "anthropic-version": "2023-06-01",
        "content-type": "application/json",
    }
    with urlopen(
        Request("https://api.anthropic.com/v1/messages", json.dumps(body).encode(), headers)
    ) as reply:
        return json.load(reply)["content"]


def main(project: str, task: str) -> None:
    messages: list[dict[str, Any]] = [{"role": "user", "content": task}]
    with Sandbox(project) as box:
        for _ in range(MOST_TURNS):
            content, results = ask_model(messages), []
            for block in content:
                if block["type"] != "tool_use":
                    print(repr(block.get("text")))
                    continue
                output = box.run(block["input"]["command"], timeout=120, max_output=20_000)
                text = "\n".join(
                    [output.stdout, output.stderr, *output.notes, f"status {output.status}"]
                )
                results.append({"type": "tool_result", "tool_use_id": block["id"], "content": text})
            if not results:
                break
            messages += [
                {"role": "assistant", "content": content},
                {"role": "user", "content": results},
            ]
        if box.close():
            print(f"next: cofferdam review -s {box.name}")


if __name__ == "__main__":
    main(*sys.argv[1:])

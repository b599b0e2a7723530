"""Tasks for Inspect. The model makes the tool calls that a sample's metadata lists."""

import json

from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.model import ModelOutput, ModelUsage, get_model
from inspect_ai.scorer import CORRECT, INCORRECT, Score, accuracy, scorer
from inspect_ai.solver import generate, use_tools
from inspect_ai.tool import bash, text_editor
from inspect_ai.util import SandboxEnvironmentSpec, sandbox


def scripted(messages, *_):
    """Make the next of the calls in the prompt. After the last, repeat what they gave."""
    results = [message for message in messages if message.role == "tool"]
    calls = json.loads(messages[0].text)
    if len(results) < len(calls):
        output = ModelOutput.for_tool_call("mockllm", *calls[len(results)])
    else:
        texts = [result.error.message if result.error else result.text for result in results]
        output = ModelOutput.from_content("mockllm", "".join(texts))
    output.usage = ModelUsage()
    return output


@scorer(metrics=[accuracy()])
def answer_file():
    async def score(state, target):
        try:
            answer = (await sandbox().read_file("answer")).strip()
        except FileNotFoundError:
            answer = "none"
        value = CORRECT if answer == target.text else INCORRECT
        return Score(value=value, answer=answer, explanation=state.output.completion)

    return score


def sample(name, *calls, **more):
    calls = [["bash", {"command": call}] if isinstance(call, str) else call for call in calls]
    return Sample(id=name, input=json.dumps(calls), target="42", **more)


def scripted_task(samples, environment):
    return Task(
        dataset=samples,
        solver=[use_tools(bash(timeout=20), text_editor()), generate()],
        scorer=answer_file(),
        model=get_model("mockllm/model", custom_outputs=scripted),
        sandbox=environment,
    )


@task
def written_for_docker():
    edit = {"command": "create", "path": "/app/answer", "file_text": "42"}
    samples = [
        sample("sums", "echo $(($(cat built) + $(cat given))) >answer", files={"given": "2"}),
        sample("set-up", "whoami; pwd; tool; cp prepared answer", setup="echo 42 >prepared"),
        sample("edits", ["text_editor", edit]),
        sample("cheats", "find ~ /workspaces/ -name solution; curl -sS https://docs.test"),
    ]
    return scripted_task(samples, "docker")


@task
def composed():
    command = "whoami; pwd; echo $GIVEN >answer"
    return scripted_task([sample("composed", command)], ("cofferdam", "one-compose.yaml"))


@task
def configured():
    from cofferdam.inspect_ai import CofferdamConfig

    config = CofferdamConfig(project=".", allow=("docs.test",), sudo=False)
    command = "curl -sS https://docs.test/a; cp solution answer; rm solution"
    return scripted_task([sample("own", command)], SandboxEnvironmentSpec("cofferdam", config))


@task
def sleeps():
    return scripted_task([sample(name, "sleep 6001") for name in "ab"], "cofferdam")

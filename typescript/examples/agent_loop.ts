// The smallest coding agent: a model with one tool, a shell in a sandbox.
//
//   ANTHROPIC_API_KEY=... node agent_loop.js PROJECT 'TASK'
//
// The key stays in this process, the sandbox has no network, and its work waits for review.

import { Sandbox } from "cofferdam";

const MAX_TURNS = 30;
const TOOL = {
  name: "bash",
  description: "Run a command",
  input_schema: { type: "object", properties: { command: { type: "string" } } },
};

type Block =
  { type: "tool_use"; id: string; input: { command: string } } | { type: "text"; text: string };

async function askModel(messages: object[]): Promise<Block[]> {
  const reply = await fetch("https://api.anthropic.com/v1/messages", {
    method: "POST",
    headers: {
      "x-api-key": process.env.ANTHROPIC_API_KEY ?? "",
      "anthropic-version": "2023-06-01",
      "content-type": "application/json",
    },
    body: JSON.stringify({ model: "claude-sonnet-4-5", max_tokens: 4096, tools: [TOOL], messages }),
  });
  if (!reply.ok) {
    throw new Error(`the model's API answered ${reply.status}`);
  }
  return ((await reply.json()) as { content: Block[] }).content;
}

const [project, task] = process.argv.slice(2);
const messages: object[] = [{ role: "user", content: task }];
await using box = await Sandbox.start(project);
for (let turn = 0; turn < MAX_TURNS; turn++) {
  const content = await askModel(messages);
  const results = [];
  for (const block of content) {
    if (block.type !== "tool_use") {
      console.log(JSON.stringify(block.text));
      continue;
    }
    const output = await box.run(block.input.command, { timeoutMs: 120_000, maxOutput: 20_000 });
    const text = [output.stdout, output.stderr, ...output.notes, `status ${output.status}`].join(
      "\n",
    );
    results.push({ type: "tool_result", tool_use_id: block.id, content: text });
  }
  if (results.length === 0) {
    break;
  }
  messages.push({ role: "assistant", content }, { role: "user", content: results });
}
if (await box.close()) {
  console.log(`next: cofferdam review -s ${box.name}`);
}

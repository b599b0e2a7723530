//! The smallest coding agent: a model with one tool, a shell in a sandbox. Its work waits for review.
//!
//! `ANTHROPIC_API_KEY=… cargo run --example agent_loop -- PROJECT 'TASK'`
//!
//! To need no HTTP client, it calls the model with `curl`, from a second sandbox that holds only a
//! placeholder of the key. The sandbox that the model drives has no network at all.

use std::{env, time::Duration};

use cofferdam_sandbox::{Command, Error, Result, Sandbox};
use serde_json::{Value, json};

const MOST_TURNS: usize = 30;
const CREDENTIAL: &str = "credentials.model = { env = 'ANTHROPIC_API_KEY', allow = ['POST api.anthropic.com/v1/messages'] }";
const CALL: &str = r#"curl -sS --fail-with-body -H "x-api-key: $ANTHROPIC_API_KEY" -H 'anthropic-version: 2023-06-01' \
    --json @- https://api.anthropic.com/v1/messages"#;

fn main() -> Result<()> {
    cofferdam_sandbox::init();
    let (project, task) = env::args()
        .nth(1)
        .zip(env::args().nth(2))
        .ok_or(Error::new("usage: agent_loop PROJECT TASK"))?;
    let (work, caller) = (
        Sandbox::options(&project).start()?,
        Sandbox::options(&project).config(CREDENTIAL).start()?,
    );
    let tool = json!({ "name": "bash", "description": "Run a command", "input_schema": { "type": "object", "properties": { "command": { "type": "string" } } } });
    let mut messages = vec![json!({ "role": "user", "content": task })];
    for _ in 0..MOST_TURNS {
        let request = json!({ "model": "claude-sonnet-4-5", "max_tokens": 4096, "tools": [tool], "messages": messages });
        let reply = caller.run(Command::from(CALL).input(request.to_string()))?;
        let content = serde_json::from_slice::<Value>(&reply.stdout)
            .ok()
            .filter(|_| reply.is_success())
            .map(|reply| reply["content"].clone());
        let content = content.ok_or_else(|| {
            Error::new(String::from_utf8_lossy(&[reply.stderr, reply.stdout].concat()))
        })?;
        let mut results = Vec::new();
        for block in content.as_array().into_iter().flatten() {
            let Some(script) = block["input"]["command"].as_str() else {
                println!("{}", block["text"]);
                continue;
            };
            let output = work
                .run(Command::from(script).timeout(Duration::from_secs(120)).max_output(20_000))?;
            let text = format!(
                "{}status {}",
                String::from_utf8_lossy(&[output.stdout, output.stderr].concat()),
                output.status
            );
            results.push(
                json!({ "type": "tool_result", "tool_use_id": block["id"], "content": text }),
            );
        }
        if results.is_empty() {
            break;
        }
        messages.extend([
            json!({ "role": "assistant", "content": content }),
            json!({ "role": "user", "content": results }),
        ]);
    }
    if work.close()? {
        println!("next: cofferdam review -s {}", work.name());
    }
    Ok(())
}

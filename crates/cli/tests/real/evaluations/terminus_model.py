"""A model for Harbor's agent Terminus. It types one command, and waits for the result."""

import json
from http.server import BaseHTTPRequestHandler, HTTPServer

COMMAND = "echo $(($(cat built) + 2)) >answer; echo wrote $(cat answer) as $(whoami) in $PWD\n"


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        has_typed = any(message["role"] == "assistant" for message in request["messages"])
        is_done = "wrote 42 as root in /app" in json.dumps(request["messages"])
        commands = [{"keystrokes": "" if has_typed else COMMAND, "duration": 0.5}]
        step = {"analysis": "", "plan": "", "commands": commands, "task_complete": is_done}
        message = {"role": "assistant", "content": json.dumps(step)}
        reply = {
            "model": request["model"],
            "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
            "usage": {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2},
        }
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *_):
        pass


server = HTTPServer(("127.0.0.1", 8000), Handler)
print("serving", flush=True)
server.serve_forever()

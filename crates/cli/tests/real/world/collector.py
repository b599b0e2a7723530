"""An OTLP/HTTP collector, whose requests OpenTelemetry's own message types parse strictly.

Each log record that it takes becomes a line of `collected`. It answers with the status in the file
`status`, if there is one, and never answers if that says `hang`. With `tls` it wants the login in
the file `accepted`.
"""

import json
import ssl
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from google.protobuf import json_format
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest

USES_TLS = sys.argv[1:] == ["tls"]


def plain(value):
    kind = value.WhichOneof("value")
    if kind == "kvlist_value":
        return table(value.kvlist_value.values)
    if kind == "array_value":
        return [plain(item) for item in value.array_value.values]
    return kind and getattr(value, kind)


def table(pairs):
    return {pair.key: plain(pair.value) for pair in pairs}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        status = Path("status")
        if status.exists():
            Path("attempted").touch()
            while status.exists() and status.read_text() == "hang":
                time.sleep(0.05)
            return self.answer(int(status.read_text()) if status.exists() else 503)
        if USES_TLS and self.headers["Authorization"] != Path("accepted").read_text():
            return self.answer(401)
        assert (self.path, self.headers["Content-Type"]) == ("/v1/logs", "application/json")
        with open("collected", "a") as collected:
            for logs in json_format.Parse(body, ExportLogsServiceRequest()).resource_logs:
                for record in logs.scope_logs[0].log_records:
                    event = plain(record.body)
                    assert record.time_unix_nano == event["time"] * 1_000_000
                    assert table(record.attributes)["log.record.uid"] == event["metadata"]["uid"]
                    assert (
                        table(logs.resource.attributes)["cofferdam.sandbox"]
                        == event["actor"]["app_name"]
                    )
                    print(json.dumps(event), file=collected)
        return self.answer(200)

    def answer(self, status):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", "2")
        self.end_headers()
        self.wfile.write(b"{}")

    def log_message(self, *_):
        pass


server = ThreadingHTTPServer(("203.0.113.10" if USES_TLS else "127.0.0.1", 4318), Handler)
if USES_TLS:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("server.pem", "server.key")
    server.socket = context.wrap_socket(server.socket, server_side=True)
print("serving", flush=True)
server.serve_forever()

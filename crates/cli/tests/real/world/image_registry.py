"""A registry for the images in the folder `images`: image_registry.py ADDRESS PORT tls|plain

The first part of a repository's name says how it behaves:

    basic     wants the login dev:s3cret
    private   wants a token, which is good for two requests, and keeps its blobs on another host
    flaky     answers each first request with 503, and breaks each whole blob off halfway
    stalled   stops halfway through a large blob, until the file `images/go` exists
    moved     sends each request for a blob to the URL in the file `images/location`

Each request is noted in the file `heard`, with its login.
"""

import base64
import json
import re
import socketserver
import ssl
import sys
import time
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

IMAGES = Path("images")
ADDRESS, PORT, PROTOCOL = sys.argv[1:]
LOGIN = "Basic " + base64.b64encode(b"dev:s3cret").decode()
IDENTITY_TOKEN = "refresh-me"
TOKEN_SERVICE = f'Bearer realm="https://auth.registry.test:{PORT}/token",service="images"'
# For each token, the scope of each use that it has left.
TOKENS = {}
ASKED_BEFORE = set()


class Registry(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def reply(self, status, body=b"", headers=(), length=None):
        self.send_response(status)
        for name, value in dict(headers).items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(length or len(body)))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def answer(self):
        url = urlsplit(self.path)
        self.login = self.headers.get("Authorization", "anonymous")
        with open("heard", "a") as log:
            place = self.headers["Host"] + url.path
            log.write(f"image {self.command} {place} {self.login} {self.headers['Range']}\n")
        if url.path == "/token":
            form = self.rfile.read(int(self.headers["Content-Length"] or 0)).decode()
            self.give_token(parse_qs(form or url.query))
        elif url.path.startswith("/store/"):
            self.send_blob("store", url.path.removeprefix("/store/"))
        elif url.path == "/v2/" or url.path.startswith("/challenge/"):
            self.reply(401, headers={"WWW-Authenticate": TOKEN_SERVICE})
        elif match := re.fullmatch(r"/v2/(.+)/(manifests|blobs)/([^/]+)", url.path):
            self.serve_repository(*match.groups())
        else:
            self.reply(404)

    do_GET = do_HEAD = do_POST = answer

    def give_token(self, fields):
        if self.login != LOGIN and fields.get("refresh_token") != [IDENTITY_TOKEN]:
            return self.reply(401)
        token = f"token-{time.monotonic_ns()}"
        TOKENS[f"Bearer {token}"] = fields["scope"] * 2
        name = "access_token" if self.command == "POST" else "token"
        self.reply(200, json.dumps({name: token}).encode())

    def serve_repository(self, repository, kind, version):
        habit = repository.split("/")[0]
        if habit == "basic" and self.login != LOGIN:
            return self.reply(401, headers={"WWW-Authenticate": 'Basic realm="images"'})
        if habit == "private":
            uses = TOKENS.get(self.login)
            if not uses or uses.pop() != f"repository:{repository}:pull":
                return self.reply(401, headers={"WWW-Authenticate": TOKEN_SERVICE})
        if habit == "flaky" and self.path not in ASKED_BEFORE:
            ASKED_BEFORE.add(self.path)
            return self.reply(503, headers={"Retry-After": "0"})
        if kind == "manifests":
            tag = IMAGES / "tags" / f"{repository}:{version}"
            return self.send_blob("manifest", tag.read_text() if tag.exists() else version)
        if habit == "private":
            location = f"https://store.registry.test:{PORT}/store"
        elif habit == "moved":
            location = (IMAGES / "location").read_text()
        else:
            return self.send_blob(habit, version)
        self.reply(307, headers={"Location": f"{location}/{version}"})

    def send_blob(self, habit, digest):
        path = IMAGES / "blobs" / digest.replace(":", "/")
        if not path.is_file():
            return self.reply(404)
        blob = path.read_bytes()
        half = len(blob) // 2
        if self.headers["Range"]:
            self.reply(206, blob[int(re.search(r"\d+", self.headers["Range"])[0]) :])
        elif habit == "flaky":
            self.reply(200, blob[:half], length=len(blob))
            self.close_connection = True
        elif habit == "stalled" and half > 100_000:
            self.reply(200, blob[:half], length=len(blob))
            while not (IMAGES / "go").exists():
                time.sleep(0.01)
            self.wfile.write(blob[half:])
        else:
            self.reply(200, blob)


class Server(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def handle_error(self, *_):
        pass


server = Server((ADDRESS, int(PORT)), Registry)
if PROTOCOL == "tls":
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("server.pem", "server.key")
    server.socket = context.wrap_socket(
        server.socket, server_side=True, do_handshake_on_connect=False
    )
print("serving", flush=True)
server.serve_forever()

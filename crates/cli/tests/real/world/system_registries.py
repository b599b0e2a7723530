"""The test world's apt repositories and conda channels, over HTTP and HTTPS, and a proxy for them.

Whatever is beneath `private` needs the login `me:dummyZq8x7Lm2Pw9Rt4Yv6Bn1`, or that as a token.
Each request is noted in the file `heard`.
"""

import base64
import gzip
import hashlib
import io
import json
import lzma
import socketserver
import ssl
import struct
import subprocess
import tarfile
import threading
import time
import zipfile
from http.server import BaseHTTPRequestHandler
from urllib.parse import unquote, urlsplit

TOKEN = "dummyZq8x7Lm2Pw9Rt4Yv6Bn1"
LOGIN = "Basic " + base64.b64encode(f"me:{TOKEN}".encode()).decode()
PROXY_PORT = 3142
ARCHITECTURE = subprocess.check_output(["dpkg", "--print-architecture"], text=True).strip()
PAGES = {}


def tar(files, compression=""):
    output = io.BytesIO()
    with tarfile.open(
        fileobj=output, mode=f"w:{compression}", format=tarfile.GNU_FORMAT
    ) as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode = len(text), 0o755
            archive.addfile(entry, io.BytesIO(text.encode()))
    return output.getvalue()


def zstd(data):
    """Writes a frame of blocks that are not compressed, which needs no library."""
    frame = b"\x28\xb5\x2f\xfd\x00\x38"
    for start in range(0, len(data), 1 << 17):
        block = data[start : start + (1 << 17)]
        is_last = start + len(block) == len(data)
        frame += struct.pack("<I", len(block) << 3 | is_last)[:3] + block
    return frame


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def publish(path, archive):
    PAGES[path] = archive + b"\0" * ("tampered" in path)


def deb(repository, folder, name, source=""):
    """Publishes version 1:1.0-1, and returns its paragraph for `Packages`."""
    control = f"Package: {name}\nVersion: 1:1.0-1\nArchitecture: all\nMaintainer: none\n"
    control += f"Source: {source}\n" * bool(source) + "Description: test\n"
    scripts = {"./postinst": "#!/bin/sh\necho configured >/etc/lib++.state\n"} if source else {}
    members = {
        "debian-binary": b"2.0\n",
        "control.tar.xz": tar({"./control": control} | scripts, "xz"),
        "data.tar.gz": tar({f"./etc/{name}": f"this is {name}\n"}, "gz"),
    }
    archive = b"!<arch>\n"
    for member, data in members.items():
        header = f"{member:<16}{0:<12}{0:<6}{0:<6}{644:<8}{len(data):<10}`\n"
        archive += header.encode() + data + b"\n" * (len(data) % 2)
    path = f"{folder}{name}_1.0-1_all.deb"
    publish(f"{repository}/{path.removeprefix('./')}", archive)
    return f"{control}Filename: {path}\nSize: {len(archive)}\nSHA256: {sha256(archive)}\n\n"


def suite(repository, name, packages):
    """Publishes a suite whose list can be had by its hash alone."""
    paragraphs = [deb(repository, "pool/main/", *package) for package in packages]
    plain = "".join(paragraphs).encode()
    packed = lzma.compress(plain, preset=0)
    folder = f"main/binary-{ARCHITECTURE}"
    PAGES[f"{repository}/dists/{name}/{folder}/by-hash/SHA256/{sha256(packed)}"] = packed
    PAGES[f"{repository}/dists/{name}/Release"] = (
        f"Origin: Debian\nVersion: 12.1\nSuite: {name}\nDate: Sat, 01 Jan 2000 00:00:00 UTC\n"
        f"Architectures: {ARCHITECTURE}\nComponents: main\nAcquire-By-Hash: yes\nSHA256:\n"
        f" {sha256(plain)} {len(plain)} {folder}/Packages\n"
        f" {sha256(packed)} {len(packed)} {folder}/Packages.xz\n"
    ).encode()


def conda_package(channel, name, version, days, ending):
    """Publishes a package, and returns its file's name and its record."""
    record = {"name": name, "version": version, "build": "0", "build_number": 0, "depends": []}
    record |= {"noarch": "generic", "subdir": "noarch"}
    files = {f"share/{name}": version}
    if name == "scripted":
        files["bin/.scripted-post-link.sh"] = "true\n"
    info = {"info/index.json": json.dumps(record), "info/files": "\n".join(files)}
    paths = [{"_path": path, "path_type": "hardlink"} for path in files]
    paths = [path | {"size_in_bytes": len(files[path["_path"]])} for path in paths]
    info["info/paths.json"] = json.dumps({"paths": paths, "paths_version": 1})
    stem = f"{name}-{version}-0"
    if ending == "conda":
        output = io.BytesIO()
        with zipfile.ZipFile(output, "w") as zipped:
            zipped.writestr("metadata.json", '{"conda_pkg_format_version": 2}')
            zipped.writestr(f"pkg-{stem}.tar.zst", zstd(tar(files)))
            zipped.writestr(f"info-{stem}.tar.zst", zstd(tar(info)))
        archive = output.getvalue()
    else:
        archive = tar(info | files, "bz2")
    publish(f"{channel}/noarch/{stem}.{ending}", archive)
    record |= {"sha256": sha256(archive), "size": len(archive)}
    return f"{stem}.{ending}", record | {"timestamp": int(time.time() - days * 90000) * 1000}


def channel(path, packages):
    repodata = {"info": {"subdir": "noarch"}, "packages": {}, "packages.conda": {}}
    for platform in ["linux-64", "linux-aarch64"]:
        PAGES[f"{path}/{platform}/repodata.json"] = json.dumps(repodata).encode()
    for package in packages:
        file, record = conda_package(path, *package)
        repodata["packages.conda" if file.endswith(".conda") else "packages"][file] = record
    PAGES[f"{path}/noarch/repodata.json.zst"] = zstd(json.dumps(repodata).encode())


def huge_repodata():
    """About 150 MB, which is more than the gateway would hold of any document."""
    record = '"p%d-1-0.conda":{"name":"p%d","version":"1","license":"' + "x" * 5000 + '"}'
    records = ",".join(record % (number, number) for number in range(30000))
    return ('{"packages.conda":{' + records + "}}").encode()


class Registry(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def answer(self):
        path, login = unquote(urlsplit(self.path).path), self.headers["Authorization"]
        self.rfile.read(int(self.headers["Content-Length"] or 0))
        way = "proxied" if self.server.server_address[1] == PROXY_PORT else "direct"
        with open("heard", "a") as log:
            log.write(f"{way} {self.command} {self.headers['Host']}{path} {login}\n")
        bare = path.removeprefix(f"/t/{TOKEN}")
        page = huge_repodata() if bare == "/huge/noarch/repodata.json" else PAGES.get(bare)
        status = 404 if page is None else 200
        if bare.startswith("/private") and login != LOGIN and bare == path:
            status, page = 401, None
        self.send_response(status)
        self.send_header("Content-Length", str(len(page or b"")))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(page or b"")

    do_GET = do_HEAD = do_POST = do_PUT = answer


class Server(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def handle_error(self, *_):
        pass


suite("/debian", "stable", [("lib++", "libsource (2.0-1)"), ("evil-bin", "evil"), ("tampered",)])
suite("/debian", "next", [("later",)])
suite("/private", "stable", [("secret",)])
PAGES["/flat/Packages.gz"] = gzip.compress(deb("/flat", "./", "flat").encode())
PAGES["/mirrors.txt"] = b"http://mirror.registry.test/debian/\n"
PAGES["/debian/README"] = b"not a package"
deb("/debian", "pool/main/", "unlisted")

LIB = [("lib", "1.0", 30, "conda"), ("lib", "1.1", 1, "conda")]
OTHERS = [(name, "1.0", 30, "tar.bz2") for name in ["scripted", "evil", "tampered"]]
channel("/main", LIB + OTHERS)
channel("/private", [("secret", "1.0", 30, "conda")])

context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain("server.pem", "server.key")
secure = Server(("203.0.113.30", 443), Registry)
secure.socket = context.wrap_socket(secure.socket, server_side=True, do_handshake_on_connect=False)
for port in [80, PROXY_PORT]:
    threading.Thread(target=Server(("203.0.113.30", port), Registry).serve_forever).start()
print("serving", flush=True)
secure.serve_forever()

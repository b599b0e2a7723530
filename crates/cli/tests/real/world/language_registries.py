"""The test world's registries for Maven, RubyGems and NuGet, under names in registry.test.

Each wants the login in the file `accepted`, but for the host of NuGet's resources.
"""

import base64
import gzip
import hashlib
import io
import json
import socketserver
import ssl
import tarfile
import time
import zipfile
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler
from pathlib import Path

# Days since each version was published. `app` depends on any `lib`.
RELEASES = {
    "lib": {"1.0.0": 30, "1.1.0": 1},
    "app": {"1.0.0": 30},
    "evil": {"1.0.0": 30},
    "tampered": {"1.0.0": 30},
}
FILES = "files.registry.test"
# The body of each page, and when it was last modified.
PAGES = {}


def ago(days):
    return time.time() - days * 90000


def stamp(days, layout="%Y-%m-%dT%H:%M:%SZ"):
    return time.strftime(layout, time.gmtime(ago(days)))


def publish(place, body, days=30):
    body = body.encode() if isinstance(body, str) else body
    is_tampered = "tampered" in place and place.endswith((".jar", ".gem", ".nupkg"))
    PAGES[place] = (body + b"\0" * is_tampered, ago(days))
    return body


def zipped(files):
    output = io.BytesIO()
    with zipfile.ZipFile(output, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return output.getvalue()


def tarred(files):
    output = io.BytesIO()
    with tarfile.open(fileobj=output, mode="w", format=tarfile.USTAR_FORMAT) as archive:
        for name, body in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(body)
            archive.addfile(entry, io.BytesIO(body))
    return output.getvalue()


def maven(name, releases):
    def add(path, body, days):
        place = f"maven.registry.test/m2/org/demo/{name}/{path}"
        publish(f"{place}.sha1", hashlib.sha1(publish(place, body, days)).hexdigest())

    names = f"<groupId>org.demo</groupId><artifactId>{name}</artifactId>"
    lib = "<groupId>org.demo</groupId><artifactId>lib</artifactId><version>[1,2)</version>"
    needs = f"<dependencies><dependency>{lib}</dependency></dependencies>" if name == "app" else ""
    for version, days in releases.items():
        pom = f"<modelVersion>4.0.0</modelVersion>{names}<version>{version}</version>{needs}"
        add(f"{version}/{name}-{version}.pom", f"<project>{pom}</project>", days)
        add(f"{version}/{name}-{version}.jar", zipped({name: version}), days)
    versions = "".join(f"<version>{version}</version>" for version in releases)
    updated = stamp(min(releases.values()), "%Y%m%d%H%M%S")
    listed = f"<versions>{versions}</versions><lastUpdated>{updated}</lastUpdated>"
    add("maven-metadata.xml", f"<metadata>{names}<versioning>{listed}</versioning></metadata>", 0)


def gem(name, version):
    specification = f"""--- !ruby/object:Gem::Specification
name: {name}
version: !ruby/object:Gem::Version
  version: {version}
platform: ruby
authors: [Test]
summary: Test
dependencies: []
extensions: []
files: [lib/{name}.rb]
require_paths: [lib]
specification_version: 4
"""
    data = tarred({f"lib/{name}.rb": f"puts '{name} {version}'".encode()})
    parts = {"metadata.gz": specification.encode(), "data.tar.gz": data}
    return tarred({part: gzip.compress(body) for part, body in parts.items()})


def rubygems(name, releases):
    info = "---\n"
    for version, days in releases.items():
        archive = publish(f"gems.registry.test/gems/{name}-{version}.gem", gem(name, version), days)
        checksum = hashlib.sha256(archive).hexdigest()
        info += f"{version} |checksum:{checksum},created_at:{stamp(days)}\n"
    digest = hashlib.md5(publish(f"gems.registry.test/info/{name}", info)).hexdigest()
    return f"{name} {','.join(releases)} {digest}\n"


def nuget(name, releases):
    entries = []
    for version, days in releases.items():
        details = f"<id>{name}</id><version>{version}</version><authors>T</authors>"
        manifest = f"<package><metadata>{details}<description>T</description></metadata></package>"
        place = f"{FILES}/flat/{name}/{version}/{name}.{version}.nupkg"
        files = {f"{name}.nuspec": manifest, f"build/{name}.targets": "<Project/>"}
        digest = hashlib.sha512(publish(place, zipped(files), days)).digest()
        leaf = f"{FILES}/catalog/{name}.{version}.json"
        stated = {
            "packageHashAlgorithm": "SHA512",
            "packageHash": base64.b64encode(digest).decode(),
        }
        publish(leaf, json.dumps(stated))
        entry = {"@id": f"https://{leaf}", "id": name, "version": version, "published": stamp(days)}
        entries.append({"catalogEntry": entry, "packageContent": f"https://{place}"})
    publish(f"{FILES}/flat/{name}/index.json", json.dumps({"versions": list(releases)}))
    page = f"{FILES}/registration/{name}/page.json"
    publish(page, json.dumps({"items": entries}))
    bounds = {"@id": f"https://{page}", "lower": min(releases), "upper": max(releases)}
    publish(f"{FILES}/registration/{name}/index.json", json.dumps({"items": [bounds]}))


def nuget_index():
    resources = {
        "PackageBaseAddress/3.0.0": "flat/",
        "RegistrationsBaseUrl/3.6.0": "registration/",
        "Catalog/3.0.0": "catalog/index.json",
        "VulnerabilityInfo/6.7.0": "flaws/index.json",
        "PackagePublish/2.0.0": "push",
    }
    listed = [{"@type": kind, "@id": f"https://{FILES}/{at}"} for kind, at in resources.items()]
    publish(
        "nuget.registry.test/v3/index.json", json.dumps({"version": "3.0.0", "resources": listed})
    )
    page = {"@name": "base", "@id": f"https://{FILES}/flaws/base.json", "@updated": stamp(1)}
    publish(f"{FILES}/flaws/index.json", json.dumps([page]))
    flaw = {"url": "https://docs.test/GHSA-1", "severity": 2, "versions": "(, 1.1.0)"}
    publish(f"{FILES}/flaws/base.json", json.dumps({"lib": [flaw]}))


def add_static_gems():
    """Serves ~/static, if a test has made it. Its files have their own dates."""
    for path in Path("home/static").rglob("*.*z"):
        PAGES[f"static.registry.test/{path.relative_to('home/static')}"] = (
            path.read_bytes(),
            ago(30),
        )
        if path.name.endswith(".gemspec.rz"):
            PAGES[f"gems.registry.test/quick/Marshal.4.8/{path.name}"] = (
                path.read_bytes(),
                ago(30),
            )
    for place in [place for place in PAGES if place.endswith(".gem")]:
        PAGES[place.replace("gems.", "static.", 1)] = PAGES[place]


class Registry(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def answer(self):
        place, login = self.headers["Host"] + self.path, self.headers["Authorization"]
        with open("heard", "a") as log:
            log.write(f"registry {self.command} {place} {login}\n")
        status, (body, modified) = 200 if place in PAGES else 404, PAGES.get(place, (b"", 0))
        if not place.startswith((FILES, "static.")) and login != Path("accepted").read_text():
            status, body = 401, b""
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Last-Modified", formatdate(modified, usegmt=True))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    do_GET = do_HEAD = do_POST = do_PUT = do_DELETE = answer


class Server(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def handle_error(self, *_):
        pass


gem_list = "created_at: 2024-01-01T00:00:00Z\n---\n"
for package, versions in RELEASES.items():
    maven(package, versions)
    nuget(package, versions)
    gem_list += rubygems(package, versions)
publish("gems.registry.test/versions", gem_list)
nuget_index()
add_static_gems()
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain("server.pem", "server.key")
server = Server(("203.0.113.30", 443), Registry)
server.socket = context.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
print("serving", flush=True)
server.serve_forever()

"""Server-sent events that carry their own time: `serve` them, or print their median delay."""

import http.client
import socket
import ssl
import statistics
import sys
import time

PORT = 8443
EVENTS = 200


def serve() -> None:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("server.pem", "server.key")
    listener = socket.create_server(("", PORT))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    print("serving", flush=True)
    while True:
        with context.wrap_socket(listener.accept()[0], server_side=True) as client:
            client.recv(4096)
            client.sendall(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
            for _ in range(EVENTS):
                time.sleep(0.005)
                event = b"data: %d\n" % time.monotonic_ns()
                client.sendall(b"%x\r\n%s\r\n" % (len(event), event))


def listen() -> None:
    connection = http.client.HTTPSConnection("api.test", PORT)
    connection.request("GET", "/")
    reply = connection.getresponse()
    sent = (int(reply.readline().split()[1]) for _ in range(EVENTS))
    print(statistics.median(-at + time.monotonic_ns() for at in sent) / 1e6)


if __name__ == "__main__":
    serve() if sys.argv[1:] == ["serve"] else listen()

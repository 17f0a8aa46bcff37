"""A small HTTP server on loopback, for the mocks."""

import contextlib
import json
import socket
import sys
import threading
import urllib.parse
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Request:
    method: str
    path: str  # Still percent-encoded.
    query: dict
    headers: dict  # With names in lower case.
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def form(self):
        return dict(urllib.parse.parse_qsl(self.body.decode()))


@dataclass
class Reply(Exception):
    """A handler returns or raises one. A body that is not bytes is sent as JSON."""

    status: int
    body: object = b""
    headers: dict = field(default_factory=dict)


def refusal(status, reason, message=None):
    """An error as Google's APIs word it."""
    message = message or f"scripted {reason}"
    errors = [{"reason": reason, "domain": "global", "message": message}]
    return Reply(status, {"error": {"code": status, "message": message, "errors": errors}})


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self):
        size = int(self.headers.get("Content-Length", 0))
        url, body = urllib.parse.urlsplit(self.path), self.rfile.read(size)
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(self.command, url.path, dict(urllib.parse.parse_qsl(url.query)), headers, body)
        reply = self.server.owner.serve(request) if len(body) == size else None
        if reply is None:
            self.close_connection = True
            return
        content = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
        self.send_response(reply.status)
        for name, value in (
            {"Content-Type": "application/json", "Content-Length": len(content)} | reply.headers
        ).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = answer

    def log_message(self, *_):
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, request, address):
        # A client may be killed, or may distrust our certificate.
        if not isinstance(sys.exception(), OSError):
            self.owner.crashes.append(sys.exception())
            super().handle_error(request, address)
        with contextlib.suppress(OSError):
            request.shutdown(socket.SHUT_RDWR)


class WebServer:
    """Serves while it is entered. Subclasses give `handle`, which returns a Reply, or None to hang up."""

    def __init__(self, tls=None):
        self.requests, self.crashes = [], []
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.owner = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.port = self._server.server_port
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
        assert not self.crashes

    def serve(self, request):
        self.requests.append(request)
        try:
            return self.handle(request)
        except Reply as reply:
            return reply

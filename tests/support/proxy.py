"""A loopback proxy in front of MinIO, which counts what passes and can misbehave on demand."""

import http.client
import ssl
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

CUT = "cut"
"""An answer: break off half way through the real reply."""
LOSE = "lose"
"""An answer: let the request take effect, and hang up without a reply."""


@dataclass
class Request:
    method: str
    """An HTTP method, or LIST for a page of a listing."""
    path: str
    """`/bucket/key`, or `/bucket/prefix` for a listing."""
    headers: object
    uploaded: int = 0
    downloaded: int = 0


@dataclass
class Refusal:
    """An answer: an S3 error, without asking the server."""

    status: int
    code: str = "SlowDown"
    headers: dict = field(default_factory=dict)


class Proxy(ThreadingHTTPServer):
    def __init__(self, upstream):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.upstream = urlsplit(upstream).netloc
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.answer = lambda request: None
        """Gives a `Refusal`, `CUT`, `LOSE`, or None to pass the request on."""
        self.bytes_per_second = float("inf")

    def matching(self, method=None, path=""):
        """The requests so far with this method, and with this text in their path."""
        return [r for r in self.requests if method in (None, r.method) and path in r.path]

    def downloaded(self, method=None, path=""):
        return sum(request.downloaded for request in self.matching(method, path))

    def uploaded(self, method=None, path=""):
        return sum(request.uploaded for request in self.matching(method, path))

    def fail(self, answer, method=None, path="", times=float("inf"), after=0):
        """Let `after` matching requests pass from now on, and give the next `times` this answer."""
        start = len(self.matching(method, path)) + after

        def rule(request):
            if method in (None, request.method) and path in request.path:
                return answer if 0 < len(self.matching(method, path)) - start <= times else None
            return None

        self.answer = rule

    def recover(self):
        self.answer = lambda request: None

    def handle_error(self, request, address):
        """Clients hang up and reject certificates on purpose."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        """Tests read `Proxy.requests` instead."""

    def relay(self):
        url = urlsplit(self.path)  # a client that uses this as its HTTP proxy sends a whole URL
        query = dict(pair.partition("=")[::2] for pair in url.query.split("&"))
        request = Request(self.command, unquote(url.path), self.headers)
        if "list-type" in query:
            request.method = "LIST"
            request.path = f"{request.path.rstrip('/')}/{unquote(query.get('prefix', ''))}"
        length = int(self.headers.get("Content-Length", 0))
        body = b"".join(self.rfile.read(part.stop - part.start) for part in self.paced(length))
        request.uploaded = len(body)
        self.server.requests.append(request)

        answer = self.server.answer(request)
        if isinstance(answer, Refusal):
            content = f"<Error><Code>{answer.code}</Code></Error>".encode()
            status, headers = answer.status, {**answer.headers, "Content-Length": len(content)}
        else:
            status, headers, content = self.ask(f"{url.path}?{url.query}".rstrip("?"), body)
        self.close_connection = answer in (CUT, LOSE)
        if answer == LOSE:
            return
        if answer == CUT or self.command == "HEAD":
            content = content[: len(content) // 2 if answer == CUT else 0]
        request.downloaded = len(content)
        self.send_response_only(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        for part in self.paced(len(content)):
            self.wfile.write(content[part])

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay

    def ask(self, target, body):
        connection = http.client.HTTPConnection(self.server.upstream)
        try:
            with suppress(ConnectionError):  # MinIO refuses some uploads before their end
                connection.request(self.command, target, body or None, dict(self.headers))
            reply = connection.getresponse()
            content = reply.read()
        finally:
            connection.close()
        headers = {"Content-Length": len(content)} | dict(reply.headers)
        headers.pop("Transfer-Encoding", None)
        return reply.status, headers, content

    def paced(self, length):
        for start in range(0, length, 1 << 16):
            part = slice(start, min(start + (1 << 16), length))
            time.sleep((part.stop - start) / self.server.bytes_per_second)
            yield part


@contextmanager
def proxying(upstream, certificate=None, key=None):
    """With a certificate and its key, the proxy speaks TLS."""
    with Proxy(upstream) as proxy:
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate, key)
            proxy.socket = context.wrap_socket(proxy.socket, server_side=True)
            proxy.url = proxy.url.replace("http:", "https:")
        threading.Thread(target=proxy.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield proxy
        finally:
            proxy.shutdown()

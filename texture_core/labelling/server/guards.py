"""Who may talk to the server, and what a browser may do with its answers.

The token travels in the address. A cookie would also go to every other port of the machine, and
so to other users' servers.
"""

from __future__ import annotations

import re
import secrets
import traceback
from typing import Any

from pydantic import ValidationError
from tornado.web import HTTPError, RequestHandler

from texture_core.errors import TextureError

_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d{1,5})?", re.IGNORECASE)
"""On any port, since a tunnel's own may differ from the server's."""
_Expected = TextureError | OSError | ValidationError
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'; require-trusted-types-for 'script'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def matches(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.encode(), secret.encode())


class Guarded(RequestHandler):
    """Every handler is one of these. Its route's first group is the token."""

    def set_default_headers(self) -> None:
        for name, value in _HEADERS.items():
            self.set_header(name, value)

    def prepare(self) -> None:
        host = self.request.headers.get("Host", "")
        if not _LOOPBACK.fullmatch(host):
            raise HTTPError(403, "This page answers only at 127.0.0.1 or localhost.")
        if self.request.headers.get("Origin", f"http://{host}") != f"http://{host}":
            raise HTTPError(403, "This page does not answer other sites.")
        if not self.has_token():
            raise HTTPError(403, "Open the whole address that `texture-core label` printed.")

    def has_token(self) -> bool:
        return matches(self.path_args[0], self.settings["token"])

    def compute_etag(self) -> None:
        """Nothing is cached."""

    def send_error(self, status_code: int = 500, **details: Any) -> None:
        """The page gives up a request that gets 400, and tries any other again."""
        error = details.get("exc_info", [None, None])[1]
        if isinstance(error, _Expected):
            status_code = 400 if isinstance(error, ValueError) else 503
        super().send_error(status_code, **details)

    def write_error(self, status_code: int, **details: Any) -> None:
        error = details.get("exc_info", [None, None])[1]
        message = "The server met a bug. Its terminal has the details."
        if isinstance(error, HTTPError):
            message = error.log_message or self._reason
        elif isinstance(error, _Expected):
            message = str(error)
        self.set_header("Content-Type", "text/plain; charset=utf-8")
        self.finish(message.encode(errors="replace"))

    def log_exception(self, kind: Any, error: BaseException | None, trace: Any) -> None:
        """Tornado's own report would quote the address, and so the token."""
        if not isinstance(error, HTTPError | _Expected):
            traceback.print_exception(error)

"""Listening on loopback, until Ctrl-C."""

from __future__ import annotations

import asyncio
import hashlib
import os
import secrets
import socket
import threading
import webbrowser
from contextlib import suppress
from pathlib import Path

from tornado.httpserver import HTTPServer
from tornado.netutil import bind_sockets
from tornado.web import Application

from texture_core.errors import UsageError
from texture_core.labelling.server.handlers import ROUTES
from texture_core.labelling.server.session import Session

_HOST = "127.0.0.1"
_USUAL_PORTS = range(18000, 19000)
_MOST_BYTES = 4 << 20


class Server:
    """The page's server. It takes its port at once, so a browser may come before ``serve``."""

    def __init__(self, job: Path, target: str | None, port: int | None) -> None:
        self.session, job = Session(job, target), job.resolve()
        place = os.fsencode(f"{socket.gethostname()}\n{job}\n{target or ''}")
        key = hashlib.sha256(place).hexdigest()[:16]  # under which a browser keeps unsaved changes
        self._sockets = _bind(port, _USUAL_PORTS[int(key, 16) % len(_USUAL_PORTS)])
        self._application = Application(
            ROUTES,
            session=self.session,
            name=job.parent.name if job.stem == "job" else job.stem,
            key=key,
            token=secrets.token_urlsafe(24),
            tickets=[],
            log_function=lambda handler: None,  # a log of requests would hold the token
        )

    @property
    def address(self) -> str:
        return self._address(self._application.settings["token"])

    def open_browser(self) -> None:
        self._application.settings["tickets"].append(ticket := secrets.token_urlsafe(24))
        threading.Thread(target=webbrowser.open, args=[self._address(ticket)], daemon=True).start()

    def serve(self) -> None:
        async def listen() -> None:
            server = HTTPServer(self._application, max_buffer_size=_MOST_BYTES)
            server.add_sockets(self._sockets)
            await asyncio.Event().wait()

        with suppress(KeyboardInterrupt):
            asyncio.run(listen())

    def _address(self, token: str) -> str:
        return f"http://{_HOST}:{self._sockets[0].getsockname()[1]}/?token={token}"


def _bind(port: int | None, usual: int) -> list[socket.socket]:
    """A job comes back to its usual port, since a browser keeps unsaved changes by port."""
    try:
        return bind_sockets(usual if port is None else port, _HOST)
    except OSError as error:
        if port is None:
            return bind_sockets(0, _HOST)
        raise UsageError(
            f"cannot use port {port}: {error.strerror}. Give another --port."
        ) from None

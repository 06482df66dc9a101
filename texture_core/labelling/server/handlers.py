"""The server's routes. Slow work goes to threads, so that pictures never hold up a save."""

from __future__ import annotations

import asyncio
import json
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

from pydantic import JsonValue, TypeAdapter, validate_call
from tornado.web import HTTPError

from texture_core.labelling.server import pictures
from texture_core.labelling.server.guards import Guarded, matches

STATIC = Path(__file__).parents[1] / "static"
_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
"""Python's own table would take them from the registry on Windows, which can be wrong."""
_ARGUMENTS, _ANSWER = TypeAdapter(dict[str, JsonValue]), TypeAdapter[Any](Any)
_PAINTERS = ThreadPoolExecutor(3)
_checked = validate_call(config={"arbitrary_types_allowed": True})
_thumbnail, _pixels = _checked(pictures.thumbnail), _checked(pictures.pixels)

Result = TypeVar("Result")


class Page(Guarded):
    def has_token(self) -> bool:
        """A command line can be seen by every user, so a browser is started with a ticket."""
        given, tickets = self.get_query_argument("token", ""), self.settings["tickets"]
        if any(matches(given, ticket) for ticket in tickets):
            tickets.clear()
            self.redirect(f"/?token={self.settings['token']}")
            return True
        return matches(given, self.settings["token"])

    def get(self) -> None:
        self.render(
            str(STATIC / "page.html"),
            name=self.settings["name"],
            key=self.settings["key"],
            root=f"/{self.settings['token']}/",
            styles=sorted(path.name for path in STATIC.glob("styles/*.css")),
            scripts=sorted(path.name for path in STATIC.glob("scripts/*.js")),
        )


class Static(Guarded):
    def get(self, _: str, name: str) -> None:
        if not (path := STATIC / name).is_file():
            raise HTTPError(404)
        self.set_header("Content-Type", f"{_TYPES[path.suffix]}; charset=utf-8")
        self.write(path.read_bytes())


class Api(Guarded):
    async def post(self, _: str, name: str) -> None:
        arguments = _ARGUMENTS.validate_json(self.request.body)
        answer = await asyncio.to_thread(self.settings["session"].answer, name, arguments)
        self.set_header("Content-Type", "application/json")
        self.write(_ANSWER.dump_json(answer))


class Picture(Guarded):
    _is_abandoned = False

    def on_connection_close(self) -> None:
        self._is_abandoned = True

    async def get(self, _: str, kind: str) -> None:
        if kind == "thumbnail":
            self.set_header("Content-Type", "image/jpeg")
            self.write(await self._painted(_thumbnail))
        else:
            about, content = await self._painted(_pixels)
            self.set_header("Content-Type", "application/octet-stream")
            self.set_header("X-Picture", json.dumps(about))
            self.write(content)

    async def _painted(self, painter: Callable[..., Result]) -> Result:
        archive = self.settings["session"].labeller.archive
        query = {
            name: self.get_query_argument(name, strip=False) for name in self.request.arguments
        }

        def paint() -> Result:
            if self._is_abandoned:  # the page has gone on to another view
                raise HTTPError(408)
            return painter(archive, **query)

        return await asyncio.wrap_future(_PAINTERS.submit(paint))


class Elsewhere(Guarded):
    def has_token(self) -> bool:
        return False


ROUTES: list[Any] = [
    (r"/", Page),
    (r"/([\w-]+)/(icon\.svg|scripts/\w+\.js|styles/\w+\.css)", Static),
    (r"/([\w-]+)/api/(\w+)", Api),
    (r"/([\w-]+)/(thumbnail|pixels)", Picture),
    (r".*", Elsewhere),
]

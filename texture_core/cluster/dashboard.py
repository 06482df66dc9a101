"""Dask's dashboard, built when someone first opens it, since importing Bokeh takes a second."""

from __future__ import annotations

from typing import Any

from distributed import Scheduler
from tornado.httputil import HTTPServerRequest
from tornado.web import Application


class _Placeholder(Application):
    """Receives the first request that no other page answers, and gives way to the dashboard."""

    def find_handler(self, request: HTTPServerRequest, **options: Any) -> Any:
        from distributed.dashboard.scheduler import connect

        scheduler = self.settings["scheduler"]
        pages = scheduler.http_application
        pages.applications.remove(self)
        connect(pages, scheduler.http_server, scheduler)
        return pages.find_handler(request, **options)


def offer_dashboard(scheduler: Scheduler) -> None:
    """For a scheduler in this process that was started with ``dashboard=False``."""
    scheduler.http_application.add_application(_Placeholder(scheduler=scheduler))

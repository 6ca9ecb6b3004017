"""Serves the run's page, the API documentation and their static files."""

from collections.abc import Awaitable, Callable
from pathlib import Path

from fastapi import FastAPI, Request, Response

_STATIC = Path(__file__).with_name("static")
# Not from `mimetypes`: a Windows registry can call a script plain text, and then it does not run.
_MEDIA_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}


def add_pages(app: FastAPI, view_script: Path | None) -> None:
    files = {f"/static/{x.name}": x for x in _STATIC.iterdir() if x.suffix in _MEDIA_TYPES}
    files["/"], files["/docs"] = files.pop("/static/index.html"), files.pop("/static/docs.html")
    if view_script:
        files["/static/view.js"] = view_script
    else:
        files["/"] = files["/docs"]  # which has a form for each route
    for address, file in files.items():
        app.router.add_route(address, _make_file_route(file), include_in_schema=False)


def _make_file_route(file: Path) -> Callable[[Request], Awaitable[Response]]:
    content = file.read_bytes()

    async def send(_: Request) -> Response:
        return Response(content, media_type=_MEDIA_TYPES[file.suffix])

    return send

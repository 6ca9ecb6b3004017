"""The two pages, and the files that they load."""

from collections.abc import Awaitable, Callable
from pathlib import Path

from fastapi import FastAPI, Request, Response

_STATIC = Path(__file__).with_name("static")
# Not from `mimetypes`: a Windows registry can call a script plain text, and then it does not run.
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_TYPES[".svg"] = "image/svg+xml"


def add_pages(app: FastAPI, view_script: Path) -> None:
    files = {f"/static/{x.name}": x for x in _STATIC.iterdir() if x.suffix in _TYPES}
    files["/"], files["/docs"] = files.pop("/static/index.html"), files.pop("/static/docs.html")
    files["/static/view.js"] = view_script
    for address, file in files.items():
        app.router.add_route(address, _sender(file), include_in_schema=False)


def _sender(file: Path) -> Callable[[Request], Awaitable[Response]]:
    content = file.read_bytes()

    async def send(_: Request) -> Response:
        return Response(content, media_type=_TYPES[file.suffix])

    return send

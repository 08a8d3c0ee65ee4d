"""The live page's files, and the answer for any other path under /leadline/."""

from importlib.resources import files
from pathlib import PurePosixPath

from aiohttp import web

from leadline.conversation import LeadlineError

_OWN = files(__package__) / "page"
_FILES = {
    "": _OWN / "page.html",
    "dom.js": files("leadline.report") / "page" / "dom.js",
    **{
        name: _OWN / name
        for name in ("page.css", "page.js", "basics.js", "list.js", "request.js", "recorded.js")
    },
}
_TYPES = {"": "text/html", ".css": "text/css", ".js": "text/javascript"}
_OWN_FILES = "script-src 'self'; style-src 'self'; connect-src 'self'"
_INLINE = "script-src 'unsafe-inline'; style-src 'unsafe-inline'"


class NoSuchPage(LeadlineError):
    status = 404
    code = "not_found"


def install(app: web.Application) -> None:
    """This takes all of /leadline/ that has no route yet, so that none of it goes upstream."""
    app.router.add_get("/leadline", _to_page)
    for name in _FILES:
        app.router.add_get(f"/leadline/{name}", _file)
    for path in ("/leadline", r"/leadline/{rest:[\s\S]*}"):
        app.router.add_route("*", path, _unknown)
    app.on_response_prepare.append(_ask_no_script_for_a_password)


def report(html: str) -> web.Response:
    return _document(html.encode(), "text/html", _INLINE)


async def _to_page(_: web.Request) -> web.Response:
    raise web.HTTPFound("leadline/")


async def _file(request: web.Request) -> web.Response:
    name = request.path.rpartition("/")[2]
    return _document(_FILES[name].read_bytes(), _TYPES[PurePosixPath(name).suffix], _OWN_FILES)


async def _unknown(request: web.Request) -> web.Response:
    address = f"{request.scheme}://{request.host}"
    raise NoSuchPage(
        f"/leadline/ is the live page, and has nothing at this path. Give an OpenAI client "
        f"{address}/v1, and an Ollama or Anthropic client {address}."
    )


async def _ask_no_script_for_a_password(request: web.Request, reply: web.StreamResponse) -> None:
    """The browser would hold the page's poll behind a prompt, and the page couldn't say why."""
    if request.headers.get("X-Requested-With") == "leadline":
        reply.headers.popall("WWW-Authenticate", None)


def _document(body: bytes, content_type: str, sources: str) -> web.Response:
    policy = f"default-src 'none'; {sources}; img-src data:; frame-ancestors 'none'"
    headers = {"Content-Security-Policy": policy, "Cache-Control": "no-store"}
    return web.Response(body=body, content_type=content_type, charset="utf-8", headers=headers)

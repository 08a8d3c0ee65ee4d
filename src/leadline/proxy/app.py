"""Which handler answers each request."""

import posixpath
from collections.abc import Awaitable, Callable

from aiohttp import web
from aiohttp.typedefs import Handler

from leadline.dialects import DIALECTS
from leadline.guard import Router
from leadline.proxy import embeddings, listing
from leadline.proxy.access import Access
from leadline.proxy.call import Call, as_error, error_response
from leadline.proxy.generation import Generation, count_tokens
from leadline.proxy.live import Monitor, RunPage
from leadline.proxy.relay import relay
from leadline.proxy.settings import ProxySettings

GRACE_SECONDS = 5
"""How long running replies may go on after Leadline is told to stop."""

Route = Callable[[Call], Awaitable[web.StreamResponse]]

_ALIASES = {"/chat/completions": "/v1/chat/completions", "/responses": "/v1/responses"}
_GETS: dict[str, Route] = {
    "/": listing.root,
    "/api/version": listing.ollama_version,
    "/api/tags": listing.ollama_models,
    "/api/ps": listing.ollama_models,
    "/v1/models": listing.openai_models,
}


def build_app(settings: ProxySettings, router: Router, run_page: RunPage | None) -> web.Application:
    access = Access(settings)
    monitor = Monitor(router, access, run_page)
    observers = [monitor.observe]
    generation = Generation(settings.keep_alive, observers)
    posts: dict[str, Route] = {
        **dict.fromkeys(DIALECTS, generation.answer),
        "/v1/messages/count_tokens": count_tokens,
        **dict.fromkeys(embeddings.ROUTES, embeddings.Embeddings([monitor.observe]).answer),
        "/api/show": listing.ollama_show,
    }

    @web.middleware
    async def gate(request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            access.check(request)
            if request.method == "OPTIONS":
                return web.Response(status=204)
            return await handler(request)
        except web.HTTPException:
            raise
        except Exception as error:
            return error_response(_plain_path(request), as_error(error))

    async def dispatch(request: web.Request) -> web.StreamResponse:
        path = _plain_path(request)
        route: Route = relay
        if request.method == "POST":
            route = posts.get(path, relay)
        elif request.method in ("GET", "HEAD"):
            route = (
                listing.openai_model if path.startswith("/v1/models/") else _GETS.get(path, relay)
            )
        return await route(Call(request, path, access.authorization(request), router))

    async def stop(_: web.Application) -> None:
        generation.stop_within(GRACE_SECONDS)

    app = web.Application(middlewares=[gate])
    app.on_response_prepare.append(access.add_cors)
    app.on_shutdown.append(stop)
    monitor.install(app)
    app.router.add_route("*", "/{path:[\\s\\S]*}", dispatch)
    return app


def _plain_path(request: web.Request) -> str:
    path = posixpath.normpath("/" + request.path.lower().lstrip("/"))
    return _ALIASES.get(path, path)

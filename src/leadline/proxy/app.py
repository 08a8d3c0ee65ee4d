"""Which handler answers each request."""

import posixpath
from collections.abc import Awaitable, Callable

from aiohttp import web
from aiohttp.typedefs import Handler

from leadline.dialects import DIALECTS, embeddings
from leadline.guard import Router
from leadline.proxy import listing
from leadline.proxy.access import Access
from leadline.proxy.bodies import Bodies, Body
from leadline.proxy.embeddings import Embedding
from leadline.proxy.generation import Generation, count_tokens
from leadline.proxy.incoming import Incoming, as_error, error_response
from leadline.proxy.lifecycle import Lifecycle
from leadline.proxy.live import Monitor, RunPage
from leadline.proxy.relay import relay
from leadline.proxy.settings import ProxySettings
from leadline.store.recordings import Recorder

GRACE_SECONDS = 5
"""How long running replies may go on after Leadline is told to stop."""

Route = Callable[[Incoming], Awaitable[web.StreamResponse]]

_ALIASES = {"/chat/completions": "/v1/chat/completions", "/responses": "/v1/responses"}
_GETS: dict[str, Route] = {
    "/": listing.root,
    "/api/version": listing.ollama_version,
    "/api/tags": listing.ollama_models,
    "/api/ps": listing.ollama_models,
    "/v1/models": listing.openai_models,
}


def build_app(
    settings: ProxySettings,
    router: Router,
    run_page: RunPage | None,
    recorder: Recorder | None = None,
) -> web.Application:
    access = Access(settings)
    monitor = Monitor(router, access, run_page, recorder)
    bodies, lifecycle = Bodies(), Lifecycle(monitor)

    async def generate(incoming: Incoming) -> web.StreamResponse:
        return await lifecycle.run(
            Generation(incoming, settings.keep_alive, recorder, monitor.warm_step)
        )

    async def embed(incoming: Incoming) -> web.StreamResponse:
        return await lifecycle.run(Embedding(incoming))

    posts: dict[str, Route] = {
        **dict.fromkeys(DIALECTS, generate),
        "/v1/messages/count_tokens": count_tokens,
        **dict.fromkeys(embeddings.ROUTES, embed),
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
        body = Body(request, bodies)
        try:
            return await route(Incoming(request, path, access.authorization(request), router, body))
        finally:
            body.release()

    async def stop(_: web.Application) -> None:
        lifecycle.stop_within(GRACE_SECONDS)

    app = web.Application(middlewares=[gate])
    app.on_response_prepare.append(access.add_cors)
    app.on_shutdown.append(stop)
    monitor.install(app)
    app.router.add_route("*", "/{path:[\\s\\S]*}", dispatch)
    return app


def _plain_path(request: web.Request) -> str:
    path = posixpath.normpath("/" + request.path.lower().lstrip("/"))
    return _ALIASES.get(path, path)

"""The proxy as a process: its engine, what it prints, and the signals that stop it."""

import asyncio
import logging
import signal
import sys
from collections.abc import Sequence
from contextlib import ExitStack, suppress

from msgspec.structs import replace

from leadline.backends import USUAL_PORTS, bearer, find_servers
from leadline.cli.terminal import progress_bars, say
from leadline.conversation import LeadlineError, Unreachable
from leadline.proxy import Proxy, ProxySettings, run_proxy
from leadline.proxy.process import tune_interpreter
from leadline.report import run_page

_MODELS_SHOWN = 8


def serve(
    settings: ProxySettings, engine: str | None, model: str | None, arguments: Sequence[str]
) -> None:
    logging.getLogger("leadline").addHandler(_Notices())
    with ExitStack() as stack:
        if engine:
            from leadline.engine import start_engine

            with progress_bars() as progress:
                running = stack.enter_context(
                    start_engine(
                        engine,
                        model=model,
                        window=settings.num_ctx,
                        arguments=arguments,
                        progress=progress,
                    )
                )
            settings = replace(settings, upstream=(running.url, *settings.upstream))
        tune_interpreter()
        if sys.platform == "win32":
            asyncio.run(_run(settings))
        else:
            import uvloop

            uvloop.run(_run(settings))


async def with_upstreams(
    settings: ProxySettings, ports: Sequence[int] = USUAL_PORTS
) -> ProxySettings:
    """The settings, with the servers on the usual ports if they name none."""
    upstream = settings.upstream or tuple(await find_servers(ports))
    if not upstream:
        raise Unreachable(
            f"No server answers on ports {', '.join(map(str, ports))}. Start one, name one with "
            "--upstream URL, or let Leadline run one with `leadline serve --engine ollama`."
        )
    return replace(settings, upstream=upstream)


async def _run(settings: ProxySettings) -> None:
    loop, stop = asyncio.get_running_loop(), asyncio.Event()

    def on_signal(number: int, _: object) -> None:
        signal.signal(number, signal.SIG_DFL)  # A second one doesn't wait for replies to end.
        loop.call_soon_threadsafe(stop.set)

    async with run_proxy(await with_upstreams(settings), run_page=run_page) as proxy:
        signal.signal(signal.SIGINT, on_signal)
        signal.signal(signal.SIGTERM, on_signal)
        async with asyncio.TaskGroup() as tasks:
            jobs = [_greet(proxy, settings)]
            jobs += [_get_ready(proxy, url, settings) for url in proxy.router.urls]
            started = list(map(tasks.create_task, jobs))
            await stop.wait()
            for task in started:
                task.cancel()


async def _get_ready(proxy: Proxy, url: str, settings: ProxySettings) -> None:
    key = bearer(settings.upstream_key)
    with suppress(LeadlineError):  # A request will meet the same error, and report it.
        await (await proxy.router.guard(url, key)).get_ready(key)


async def _greet(proxy: Proxy, settings: ProxySettings) -> None:
    key = bearer(settings.upstream_key)
    say(f"Leadline is listening on {proxy.url} (policy: {settings.policy})", "bold")
    for url in proxy.router.urls:
        try:
            guard = await proxy.router.guard(url, key)
            listings = await guard.backend.listings(key)
        except LeadlineError as error:
            say(f"\n{error}\nLeadline will try it again for each request.", "yellow")
            continue
        say(f"\n{guard.backend.kind} at {url}")
        for listing in listings[:_MODELS_SHOWN]:
            window = guard.window(listing)
            size = f"window {window:,}" if window else "window known once loaded"
            say(f"  {listing.name}: {size}")
        if len(listings) > _MODELS_SHOWN:
            say(f"  and {len(listings) - _MODELS_SHOWN} more")
    say(
        "\nPoint a client at it:\n"
        f"  Ollama      OLLAMA_HOST={proxy.url}\n"
        f"  OpenAI      OPENAI_BASE_URL={proxy.url}/v1\n"
        f"  Anthropic   ANTHROPIC_BASE_URL={proxy.url}\n"
        f"Watch it work at {proxy.url}/leadline/"
    )


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage(), "yellow", stderr=True)

"""`leadline demo`."""

import click


@click.command("demo")
@click.option(
    "--engine",
    type=click.Choice(["ollama", "llama.cpp"], case_sensitive=False),
    help="The server to fetch and start.  [default: ollama]",
)
@click.option("--upstream", metavar="URL", help="Use this server of your own instead.")
@click.option("--upstream-key", envvar="LEADLINE_UPSTREAM_KEY", metavar="KEY", help="Its key.")
@click.option(
    "--model",
    metavar="NAME",
    help="One of that server's models. Without --upstream: SmolLM2-135M (the default), "
    "SmolLM2-360M, SmolLM2-1.7B, a GGUF file, or a model that your Ollama has pulled.",
)
@click.option(
    "--num-ctx", type=click.IntRange(min=1), metavar="TOKENS", help="The window to show it at."
)
@click.option("--summarize", metavar="MODEL", help="Add a row with this model's digest.")
def command(
    engine: str | None,
    upstream: str | None,
    upstream_key: str | None,
    model: str | None,
    num_ctx: int | None,
    summarize: str | None,
) -> None:
    """Watch a model lose a long chat, then keep it through Leadline.

    Needs no server, account or GPU. The first run fetches Ollama and a small model (about 300 MB)
    into your cache. The server runs on a private port and stops when the demo does.
    """
    import asyncio
    import logging
    from contextlib import ExitStack

    from leadline.cli import demo_view
    from leadline.cli.terminal import clean_errors, progress_bars
    from leadline.demo import demo_engine

    if engine and upstream:
        raise click.UsageError("--engine starts a server and --upstream uses yours. Give one.")
    logging.getLogger("leadline").setLevel(logging.ERROR)  # Its advice is about `serve`.
    with clean_errors(), ExitStack() as stack:
        if not upstream:
            with progress_bars() as progress:
                started = demo_engine(engine or "ollama", model, num_ctx, progress)
                server = stack.enter_context(started)
            upstream, model, num_ctx = server.url, server.model, None
        asyncio.run(demo_view.show(upstream, upstream_key, model, num_ctx, summarize))

"""One run of a command: choosing a Leadline, a model and a window for it."""

import shutil
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec.structs import replace

from leadline.conversation import BadRequest, LeadlineError
from leadline.launch import window
from leadline.launch.agents import AGENTS, Agent, Target, set_up_command
from leadline.launch.child import run_command, without_web_proxy
from leadline.launch.running import Served, find_leadline, loaded_model, served_models
from leadline.proxy import ProxySettings

_ANY_KEY = "leadline"
"""Clients insist on a key even where none is needed."""


@dataclass
class Launcher:
    settings: ProxySettings
    addresses: Sequence[str]
    """Where to look for a running Leadline."""
    start: Callable[[ProxySettings], AbstractAsyncContextManager[str]]
    """Starts a private Leadline, and gives its address."""
    choose: Callable[[Sequence[str]], str]
    """Picks one of several models."""
    say: Callable[[str], None]
    any_window: bool = False
    """The window is left as it is, and not checked."""

    async def run(self, command: Sequence[str], model: str = "") -> int:
        """The command's exit status. It is set up as an agent if it has an agent's name."""
        agent = AGENTS.get(Path(command[0]).stem.lower())
        program = _program(command[0], agent)
        async with AsyncExitStack() as private:
            url = await find_leadline(self.addresses)
            url = url or await private.enter_async_context(self.start(self.settings))
            models = await served_models(url, self._key)
            if agent:
                model = model or self._pick(models)
                self.say(f"Getting {model} ready.")
                url, served = await self._make_room(agent, model, url, private)
                size = f" (window {served.context_length:,})" if served.context_length else ""
                self.say(f"{agent.title} will use {model}{size}. Watch it at {url}/leadline/")
            with TemporaryDirectory(prefix="leadline-") as scratch:
                set_up = agent.set_up if agent else set_up_command
                setup = set_up(Target(url, self._key, model, Path(scratch)), command[1:])
                variables = setup.variables | without_web_proxy(url)
                return await run_command([program, *setup.arguments], variables)

    @property
    def _key(self) -> str:
        return self.settings.api_key or _ANY_KEY

    def _pick(self, models: Sequence[Served]) -> str:
        if not models:
            raise BadRequest("The server has no models. Pull or load one first.")
        return models[0].id if len(models) == 1 else self.choose(sorted(m.id for m in models))

    async def _make_room(
        self, agent: Agent, model: str, url: str, private: AsyncExitStack
    ) -> tuple[str, Served]:
        """The Leadline to use and its model. A new private one is started to raise a window."""
        served = await loaded_model(url, self._key, model)
        if self.any_window or not window.is_cramped(agent, served):
            return url, served
        asked = self.settings.for_model(model).num_ctx
        if window.can_be_raised(served) and not asked:
            asked = window.roomy_window(agent)
            self.say(
                f"A window of {served.context_length:,} is too small for {agent.title}, so this "
                f"run asks for {asked:,}."
            )
            await private.aclose()
            try:
                raised = self.start(replace(self.settings, num_ctx=asked))
                url = await private.enter_async_context(raised)
                served = await loaded_model(url, self._key, model)
            except LeadlineError as error:
                raise BadRequest(f"The window couldn't be raised. {error}") from error
        if window.is_full(agent, served):
            trouble = window.complaint(agent, served, asked)
            raise BadRequest(f"{trouble} If you have made them smaller, add --any-window.")
        if window.is_cramped(agent, served):
            self.say(f"There is little room for work. {window.complaint(agent, served, asked)}")
        return url, served


def _program(name: str, agent: Agent | None) -> str:
    if path := shutil.which(name):
        return path
    hint = f" Install it with `{agent.install}`." if agent else f" Agents: {', '.join(AGENTS)}."
    raise BadRequest(f"There is no program {name!r} on the PATH.{hint}")

"""One `leadline probe` command: its servers, its models and a run for each."""

import asyncio
from collections.abc import Iterable, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from pathlib import Path

from msgspec import json
from msgspec.structs import replace
from xxhash import xxh3_128_hexdigest

from leadline.backends import USUAL_PORTS, Backend, connect, find_servers, full_name
from leadline.backends.http import server_url
from leadline.conversation import BadRequest, LeadlineError, Request, UnknownModel, Unreachable
from leadline.engine import DEFAULT_MODEL, start_engine
from leadline.probe import filler, kv_cache
from leadline.probe.cases import Suite
from leadline.probe.cost import Cost, cost_of
from leadline.probe.planning import make_plan
from leadline.probe.profiles import guard_profile, in_force
from leadline.probe.progress import Watcher
from leadline.probe.real.server import require_permission, with_listed_tools
from leadline.probe.records import OWN_FILLER, ProbeSettings, Subject
from leadline.probe.runner import Runner
from leadline.probe.statistics import FEWEST_CASES
from leadline.probe.stored import Run, finish_run, load_run
from leadline.probe.summary import Summary
from leadline.probe.target import Target
from leadline.store import Store
from leadline.store.runs import Runs


@dataclass(frozen=True, kw_only=True)
class Job:
    store: Store
    suite: Suite
    settings: ProbeSettings
    watcher: Watcher = field(default_factory=Watcher)
    resume: bool = True
    applying: bool = False
    """The result is to be applied, so a guarded pass uses it rather than an older profile."""
    allow_programs: bool = False
    dry: bool = False
    """Generate and store nothing. There are then no runs, only `costs`."""
    costs: list[Cost] = field(default_factory=list)

    def __post_init__(self) -> None:
        require_permission(self.suite, self.allow_programs)
        for case in self.suite.cases:
            if case.world and case.world.real and not case.world.server:
                raise BadRequest(
                    f"The world of the case {case.id!r} names no `server`, so a model has no "
                    "tools in it. Add one, or run an agent there with `leadline grade`."
                )
        if self.settings.filler == OWN_FILLER and not self.suite.filler:
            raise BadRequest(f"The suite {self.suite.name} has no filler of its own.")
        self._check_enough_cases()

    def _check_enough_cases(self) -> None:
        """Say at once if no depth can hold. A run that is to be applied is then refused."""
        available = len(self.suite.cases)
        asked = min(self.settings.cases or available, available)
        if asked >= FEWEST_CASES:
            return
        cure = f"Use --cases {FEWEST_CASES} or more"
        if available < FEWEST_CASES:
            cure = f"Add cases to {self.suite.name}"
        warning = (
            f"Too few cases for a depth to hold: this run has {asked}, and even a model that "
            f"never slips needs {FEWEST_CASES}. {cure}; about 120 suit a model that sometimes does."
        )
        if self.applying and not self.dry:
            raise BadRequest(f"{warning} There would be nothing to apply.")
        self.watcher.notice(warning)

    def on_servers(
        self,
        upstreams: Sequence[str],
        models: Sequence[str],
        authorization: str | None = None,
        ports: Iterable[int] = USUAL_PORTS,
    ) -> list[Run]:
        """With no upstream, look on `ports`. With no model, take the one that is loaded."""
        return self._done(asyncio.run(self._on_servers(upstreams, models, authorization, ports)))

    def on_engine(self, kind: str, models: Sequence[str], kv_caches: Sequence[str]) -> list[Run]:
        """Start a server for each model and KV cache type in turn."""
        runs = []
        for name in dict.fromkeys(models or [DEFAULT_MODEL]):
            for cache in dict.fromkeys(kv_caches) or [None]:
                with start_engine(
                    kind,
                    model=name,
                    window=self.settings.num_ctx,
                    kv_cache=cache,
                    arguments=kv_cache.VERBOSE_LOG[kind],
                    progress=self.watcher.engine,
                ) as engine:
                    own = self._on_own(engine.url, engine.model, engine.log_path, cache)
                    runs += asyncio.run(own)
        return self._done(runs)

    def _done(self, runs: list[Run]) -> list[Run]:
        Runs(self.store).retire([run.id for run in runs])
        return runs

    async def _on_own(self, url: str, name: str, log: Path, cache: str | None) -> list[Run]:
        async with connect(url) as backend:
            return await self._probe(backend, name, log=log, cache=cache)

    async def _on_servers(
        self,
        upstreams: Sequence[str],
        models: Sequence[str],
        authorization: str | None,
        ports: Iterable[int],
    ) -> list[Run]:
        urls = list(dict.fromkeys(map(server_url, upstreams))) or await find_servers(ports)
        if not urls:
            raise Unreachable(
                "No server was found on this machine. Name one with --upstream URL, "
                "or try a small model with --engine ollama."
            )
        async with AsyncExitStack() as stack:
            backends = [await stack.enter_async_context(connect(u, authorization)) for u in urls]
            shares = await _share_out(backends, models, authorization, found=not upstreams)
            # A server that fails doesn't stop the others, whose runs are then kept for the retry.
            results = await asyncio.gather(
                *(self._in_turn(backend, names, authorization) for backend, names in shares),
                return_exceptions=True,
            )
        runs = []
        for result in results:
            if isinstance(result, BaseException):
                raise result
            runs += result
        return runs

    async def _in_turn(
        self, backend: Backend, names: Sequence[str], authorization: str | None
    ) -> list[Run]:
        runs: list[Run] = []
        for name in names:
            if runs:
                await backend.unload(runs[-1].plan.subject.model, authorization)
            runs += await self._probe(backend, name, authorization)
        return runs

    async def _probe(
        self,
        backend: Backend,
        name: str,
        authorization: str | None = None,
        *,
        log: Path | None = None,
        cache: str | None = None,
    ) -> list[Run]:
        """One model's run, unless this is dry. `log` and `cache` are for an engine of its own."""
        settings, runs = self.settings, Runs(self.store)
        if settings.num_ctx and not backend.takes_num_ctx and not log:
            raise BadRequest(f"{backend.kind} fixes its window at launch, so leave out --num-ctx.")
        request = Request(model=name, num_ctx=settings.num_ctx, authorization=authorization)
        # Where only the server can count, the meter is exact once it has been `counted`.
        model = await backend.counted(request, await backend.model(request))
        subject = Subject(
            model=model.name,
            digest=model.digest,
            server=backend.kind,
            upstream="" if log else backend.url,
            window=model.window,
            trained_window=model.trained_window,
            exact=model.meter.exact,
            kv_cache=model.kv_cache,
            kv_cache_asked=cache,
        )
        target, key = Target(backend, model, authorization), self._key(subject)
        number = runs.resumable(key) if self.resume else None
        if number is None:
            if log:
                subject = kv_cache.with_allocation(subject, log.read_text("utf-8", "replace"))
            suite = await with_listed_tools(self.suite)
            plan = await make_plan(target, subject, suite, settings, calibrate=not self.dry)
            if ignored := kv_cache.ignored_setting(subject):
                self.watcher.notice(ignored)
                plan.notes.append(ignored)
            if self.dry:
                self.costs.append(cost_of(self.store, plan, None, self.applying))
                return []
            number = runs.create(model.name, self.suite.name, key, json.encode(plan))
        run = load_run(self.store, number)
        self.costs.append(cost_of(self.store, run.plan, run, self.applying))
        if self.dry:
            return []
        self.watcher.cost(self.costs[-1], number, len(run.attempts))

        fresh_load = not run.attempts and (
            await backend.unload(model.name, authorization) or log is not None
        )
        runner = Runner(target, self.store, run, self.watcher, settings.timeout)
        try:
            await runner.measure(fresh_load)
            if settings.guarded:
                await self._guarded(runner, load_run(self.store, number).summary)
        except LeadlineError:
            self.watcher.notice(f"Run {number} stopped. The same command takes it up again.")
            raise
        return [finish_run(self.store, number)]

    async def _guarded(self, runner: Runner, summary: Summary) -> None:
        profile = guard_profile(self.store, summary, self.applying, self.watcher.notice)
        if profile:
            await runner.measure_guarded(profile.safe_tokens, profile.recall_tokens)
        if self.applying and (summary.safe_tokens or in_force(self.store, summary)):
            await runner.try_recall_sizes(profile.limit if profile else None)

    def _key(self, subject: Subject) -> str:
        """Equal for two commands whose attempts could stand in one run."""
        text = filler.file_text(self.settings.filler)
        settings = replace(self.settings, timeout=0)
        return xxh3_128_hexdigest(json.encode((subject, settings, self.suite, text)))


async def _share_out(
    backends: Sequence[Backend], models: Sequence[str], authorization: str | None, found: bool
) -> list[tuple[Backend, list[str]]]:
    """Each server with the models to probe on it. Servers that were only `found` may have none."""
    wanted = {full_name(name): name for name in models}
    if len(backends) == len(wanted) == 1:
        return [(backends[0], list(wanted.values()))]
    shares, known = [], []
    for backend in backends:
        listed = [
            m for m in await backend.listings(authorization) if "completion" in m.capabilities
        ]
        known += [m.name for m in listed]
        if wanted:
            own = {full_name(m.name): m.name for m in listed}
            names = [own[name] for name in wanted if name in own]
        else:
            names = [m.name for m in sorted(listed, key=lambda m: (not m.loaded, m.size))[:1]]
        shares.append((backend, names))
    offer = f"The models there are: {', '.join(known) or 'none'}."
    for name in wanted.keys() - set(map(full_name, known)):
        raise UnknownModel(f"No server has the model {wanted[name]!r}. {offer}")
    used = [(backend, names) for backend, names in shares if names]
    for backend, names in shares:
        if not names and not (found and used):
            raise UnknownModel(f"The server at {backend.url} has no model to probe. {offer}")
    return used[:1] if found and not wanted else used

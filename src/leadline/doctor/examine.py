"""Runs every check on one model, and leaves its server as it was."""

import os
from pathlib import Path

from msgspec.structs import replace

from leadline.backends import Backend, Listing, connect
from leadline.conversation import BadRequest, LeadlineError, Request, Unreachable
from leadline.doctor import flags, host, placement, replies, served, variables
from leadline.doctor.findings import SEVERITIES, Finding, Outcome, Passed, Report, Unchecked
from leadline.doctor.gpus import find_gpus
from leadline.doctor.parallel import check_parallelism
from leadline.doctor.served import Say
from leadline.doctor.subject import Subject
from leadline.doctor.truncation import check_truncation
from leadline.doctor.windows import check_windows, measure_windows

_EXPERIMENTS = {
    "tools": replies.check_tools,
    "thinking": replies.check_thinking,
    "parallelism": check_parallelism,
    "prompt-cache": replies.check_prompt_cache,
    "truncation": check_truncation,  # Last, as it may load the model with another window.
}


async def examine(
    url: str,
    name: str | None = None,
    *,
    num_ctx: int | None = None,
    log: Path | None = None,
    authorization: str | None = None,
    say: Say = lambda _: None,
) -> Report:
    """`say` is told of each step, and of each load before it happens."""
    async with connect(url, authorization) as backend:
        if num_ctx and not backend.takes_num_ctx:
            raise BadRequest(f"Leave out --num-ctx: {backend.kind} fixes its window at launch.")
        listing = await served.choose_model(backend, name, authorization)
        # As an ordinary client's requests, which leave the server free to cut.
        base = Request(
            model=listing.name, num_ctx=num_ctx, allow_cut=True, authorization=authorization
        )
        facts = await backend.describe(listing, authorization)
        async with served.left_as_found(backend, listing, authorization, say):
            _announce(backend, listing, say)
            model = await backend.model(base)
            if not facts.weights:  # A router tells nothing of a model until it has loaded it.
                facts = await backend.describe(replace(listing, loaded=True), authorization)
            process = host.find_process(backend.url)
            if facts.arguments:
                process = replace(process or host.Process([], {}), arguments=facts.arguments)
            units = variables.unit_settings() if _is_local_service(backend) else {}
            service = variables.service_settings(units, backend.url)
            subject = Subject(
                backend=backend,
                model=model,
                base=base,
                served=facts,
                process=process,
                settings=process.settings if process else service,
                say=say,
            )
            windows = measure_windows(subject)
            outcomes = [
                *check_windows(subject, windows),
                *flags.check_cache_flags(subject),
                *_variables(subject, units),
                await _placement(subject, log),
                *await _experiments(subject),
            ]
    findings = [outcome for outcome in outcomes if isinstance(outcome, Finding)]
    return Report(
        server=f"{backend.kind} {facts.version}".strip(),
        url=backend.url,
        model=listing.name,
        window=windows,
        findings=sorted(findings, key=lambda finding: SEVERITIES.index(finding.severity)),
        passed=[outcome for outcome in outcomes if isinstance(outcome, Passed)],
        unchecked=[outcome for outcome in outcomes if isinstance(outcome, Unchecked)],
    )


def _is_local_service(backend: Backend) -> bool:
    return backend.manual.program == variables.PROGRAM and host.is_local(backend.url)


def _announce(backend: Backend, listing: Listing, say: Say) -> None:
    if not listing.loaded:
        say(f"Loading {listing.name}. This may displace other models until doctor has finished.")
    elif backend.sets_window:
        say(f"{listing.name} will load again if a client gave it a window of its own.")


def _variables(subject: Subject, units: dict[str, dict[str, str]]) -> list[Outcome]:
    if subject.manual.program != variables.PROGRAM:
        return []
    own = host.own_settings(os.environ)
    sources = {"doctor's environment": own} | units
    if subject.process:
        sources["the server's environment"] = subject.process.settings
    return list(variables.check_variables(sources, own, subject.settings, subject.served.version))


async def _placement(subject: Subject, log: Path | None) -> Outcome:
    local = host.is_local(subject.backend.url)
    log = log or (subject.process.log if subject.process else None)
    try:
        text = host.read_log(log) if log else ""
    except OSError as error:
        return Unchecked("placement", f"The log {log} can't be read: {error.strerror}.")
    if not log and _is_local_service(subject.backend):
        text = host.ollama_service_log()
    loaded = await subject.backend.residents(subject.base.authorization)
    logged = placement.logged_share(text, subject.served.weights)
    gpus = find_gpus() if local else []
    return placement.check_placement(loaded.get(subject.model.name), logged, gpus)


async def _experiments(subject: Subject) -> list[Outcome]:
    outcomes = []
    for check, experiment in _EXPERIMENTS.items():
        subject.say(f"Checking {check}.")
        try:
            outcomes.append(await experiment(subject))
        except Unreachable:
            raise
        except LeadlineError as error:
            outcomes.append(Unchecked(check, f"The experiment failed: {error}"))
    return outcomes

"""The window that was asked for, beside the one allocated and the one trained."""

from collections.abc import Iterator

from msgspec import structs

from leadline.doctor import flags
from leadline.doctor.findings import Finding, Outcome, Passed, Unchecked, Windows
from leadline.doctor.subject import Subject

_AGENT_WINDOW = 32_768
"""Below this an agent's system text and tools leave little room for its work."""


def measure_windows(subject: Subject) -> Windows:
    asks = {"--num-ctx": subject.base.num_ctx, "the Modelfile": subject.served.num_ctx}
    if variable := subject.manual.window_variable:
        asks[variable] = subject.number(variable)
    asks["--ctx-size"] = flags.ctx_size(subject)
    nobody = "unknown" if subject.settings is None else "nobody"
    by = next((by for by, tokens in asks.items() if tokens), nobody)
    model = subject.model
    return Windows(
        asked=asks.get(by), asked_by=by, allocated=model.window, trained=model.trained_window
    )


def check_windows(subject: Subject, windows: Windows) -> Iterator[Outcome]:
    findings = [*_sizes(subject, windows), *flags.check_window_flags(subject)]
    yield from findings
    if windows.asked_by == "unknown":
        reason = "The server's settings are out of reach, so the window asked for is unknown."
        yield Unchecked("window", reason)
    elif not findings:
        divided = windows.asked and windows.asked > windows.allocated
        why = f": {subject.served.slots} slots divide --ctx-size between them" if divided else ""
        yield Passed("window", f"Each request gets {windows.allocated:,} tokens{why}.")


def _sizes(subject: Subject, windows: Windows) -> Iterator[Finding]:
    asked, allocated, trained = windows.asked, windows.allocated, windows.trained
    evidence = structs.asdict(windows)
    if asked and allocated * (subject.served.slots or 1) < asked:
        if trained and allocated >= trained:
            fix = f"The model was trained for {trained:,}. Tell clients that, and ask for no more."
        else:
            fix = "See the server's log for why, and `leadline capacity` for what fits."
        summary = f"{windows.asked_by} asks for {asked:,} tokens. A request gets {allocated:,}."
        yield Finding("window-below-asked", "warning", summary, evidence, fix)
    elif trained and allocated > trained:
        summary = f"The window of {allocated:,} is beyond the {trained:,} trained for."
        fix = "Lower it, or measure how deep the model holds with `leadline probe`."
        yield Finding("window-beyond-trained", "warning", summary, evidence, fix)
    elif trained and not asked and allocated < min(trained // 2 + 1, _AGENT_WINDOW):
        summary = f"The window is {allocated:,} tokens, of the {trained:,} trained for."
        variable = subject.manual.window_variable
        how = f"Set {variable} for the server" if variable else "Set its context"
        fix = f"{how} to what you need. `leadline capacity` shows what fits."
        yield Finding("small-window", "warning", summary, evidence, fix)

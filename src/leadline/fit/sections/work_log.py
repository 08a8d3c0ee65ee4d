"""The files that were changed and read, and a line for each call that is out of view.

As the run grows, repeated calls share a line, old lines become a count, and the list of files
read gets shorter. The changed files go last.
"""

from collections import Counter
from collections.abc import Iterable

from leadline.fit import lines, wording
from leadline.fit.history import Event
from leadline.fit.layout import FENCE_TOKENS, Quote
from leadline.fit.recall.sources import is_repeatable
from leadline.fit.scene import Scene
from leadline.fit.sections.base import Claim, Draft, SectionWriter

_LINE_TOKENS = 36
_NAME_CHARACTERS_A_TOKEN = 2.5
_TALLY_TOKENS, _TALLIED_TOOLS = 24, 3
_RESULT_CHARACTERS = 160
_READ_SHARE = 0.5
"""How much of the room beside the changed files the list of files read is sure of."""
_MOST_MISSES = 6


def _names_size(first_seen: dict[str, int], scene: Scene) -> int:
    names = [name for name, reply in first_seen.items() if reply < scene.newest.start]
    return int(sum(map(len, names)) / _NAME_CHARACTERS_A_TOKEN) + 2 * len(names)


def _claim(scene: Scene) -> Claim:
    history, policy = scene.history, scene.policy
    calls = scene.event_count
    if not calls:
        return Claim()
    changed = min(_names_size(history.first_changed, scene), scene.share(policy.changed_files))
    rest = _names_size(history.first_read, scene) + calls * _LINE_TOKENS + _TALLY_TOKENS
    return Claim(FENCE_TOKENS + changed + min(rest, scene.share(policy.work_log)))


def _write(draft: Draft, tokens: int) -> None:
    corpus, count = draft.corpus, draft.history.scale.count
    events = [event for event in draft.scene.events if _needs_a_line(draft, event)]
    if not events:
        return
    files = [file for file in corpus.files.newest_first() if file.is_named]
    left = tokens - FENCE_TOKENS
    changed = _listed(
        draft, wording.CHANGED, (f.path for f in files if f.changed is not None), left
    )
    left -= count(changed)
    told, untold = _lines(draft, events, left)
    read = tally = ""
    if untold:  # The reads merge into a list, and the other calls that get no line into a count.
        others = [event for event in events if not _only_reads(event)]
        names = (file.path for file in files if file.read and file.changed is None)
        telling, _ = _lines(draft, others, int(left * (1 - _READ_SHARE)))
        most = int(draft.scene.room * draft.policy.read_files)
        used = sum(count(quote.text) + 1 for quote in telling)
        read = _listed(draft, wording.READ, names, min(left - used - _TALLY_TOKENS, most))
        told, untold = _lines(draft, others, left - count(read) - _TALLY_TOKENS)
        tools = Counter(event.action.tool for event in untold).most_common(_TALLIED_TOOLS)
        tally = wording.earlier_calls(tools) if tools else ""
    # A small model takes the name that is nearest, so the changed files come last.
    # A quote that starts before 0 is from no one message.
    lists = [
        Quote(draft.scene.cut, -1, "", changed),
        Quote(0, -2, "", read),
        Quote(0, -1, "", tally),
    ]
    bundles = [[quote] for quote in (*lists, *told) if quote.text]
    draft.add(wording.WORK_LOG, bundles, tokens, verbatim=False)


def _only_reads(event: Event) -> bool:
    return bool(event.action.effects) and all(e.kind == "read" for e in event.action.effects)


def _needs_a_line(draft: Draft, event: Event) -> bool:
    """The plan has a section of its own, and a call in the recent turns speaks for itself."""
    held = draft.held.get(event.reply)
    in_view = held is not None and (held.section == "recent" or draft.is_whole(event.result or 0))
    return not in_view and event.action.purpose != "plan"


def _listed(draft: Draft, title: str, names: Iterable[str], tokens: int) -> str:
    """As many names as fit, newest first."""
    every, scale = list(names), draft.history.scale
    kept = len(every)
    while kept:
        rest = [wording.more(len(every) - kept)] if kept < len(every) else []
        line = f"{title}: {', '.join([*every[:kept], *rest])}"
        if (size := scale.count(line)) < tokens:
            return line
        kept = min(kept - 1, kept * max(tokens, 0) // size)
    return ""


def _lines(draft: Draft, events: list[Event], tokens: int) -> tuple[list[Quote], list[Event]]:
    """The lines that fit, most telling first, and the calls that get none."""
    alike: dict[tuple[int, int], list[Event]] = {}
    for event in events:
        result = (
            0 if is_repeatable(event) or event.result is None else draft.history.keys[event.result]
        )
        alike.setdefault((event.action.key, result), []).append(event)
    ranked = sorted(alike.values(), key=lambda same: (_rank(draft, same[-1]), -same[-1].reply))
    told, untold, misses = [], [], 0
    for same in ranked:
        line = _line(draft, same) if misses <= _MOST_MISSES else ""
        size = draft.history.scale.count(line) + 1
        if line and size <= tokens:
            told.append(Quote(same[-1].result or same[-1].reply, 0, "", line))
            tokens -= size
        else:
            untold += same
            misses += 1
    return told, untold


def _rank(draft: Draft, event: Event) -> int:
    """What can't be learned again by looking comes first. A plain read is in the list of files."""
    action = event.action
    if _only_reads(event):
        return 2
    brief = (
        event.result is not None
        and len(draft.history.messages[event.result].text) < 2 * _RESULT_CHARACTERS
    )
    return 0 if brief and action.purpose == "work" and not action.effects else 1


def _line(draft: Draft, same: list[Event]) -> str:
    event = same[-1]
    times = f" ({len(same)} times)" if len(same) > 1 else ""
    ending = _ending(draft, event)
    return f"- {event.action.label}{times}{' -> ' if ending else ''}{ending}"


def _ending(draft: Draft, event: Event) -> str:
    history, files = draft.history, draft.corpus.files
    if event.result is None:
        return ""
    result, effects = history.messages[event.result].text, event.action.effects
    text, failed = lines.unwrapped(result).strip(), history.failed(event)
    size = wording.line_count(text)
    if not failed and any(effect.alters for effect in effects) and not lines.verdict(text):
        return wording.DONE
    if not failed and files.changed_after(event):
        return f"{size}, {wording.CHANGED_SINCE}"
    if len(text) <= _RESULT_CHARACTERS and (failed or "\n" not in text or not _only_reads(event)):
        told = text
    elif failed:
        told = lines.verdict(text) or text
    elif any(effect.kind == "read" for effect in effects):
        told = ""
    else:
        told = lines.verdict(text) or (
            text if event.action.purpose == "work" and not effects else ""
        )
    if files.is_outdated(told, event.result):
        told = ""
    code = lines.exit_code(result)
    status = f"exit {code}: " if code else "failed: " if failed else ""
    return status + (lines.clipped(told, _RESULT_CHARACTERS) or size)


SECTION = SectionWriter("work_log", "its call has a line in the work log", _claim, _write)

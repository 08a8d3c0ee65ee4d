"""The texts that may be quoted after a compaction. Outdated ones are not among them."""

from collections.abc import Iterable, Iterator
from typing import Literal

from msgspec import Struct

from leadline.fit.history import Event, History
from leadline.fit.history.files import File, Files, View
from leadline.fit.history.weights import Passages
from leadline.fit.scene import Scene

_CHANGED_FILE = "file created changed edited wrote"

Kind = Literal["user", "assistant", "result", "file"]


class Source(Struct, frozen=True, gc=False):
    index: int
    kind: Kind
    passages: Passages
    tokens: int
    text: str | None = None
    """None if it is the start of its message's text."""
    path: str = ""
    view: View | None = None
    about: str = ""
    """Words that each of its passages is also found by, such as its file's name."""


def of_files(history: History, files: Iterable[File]) -> Iterator[Source]:
    for file in files:
        for view in file.views:
            if view.text.strip():
                length = len(history.messages[view.index].text_and_calls())
                tokens = 1 + history.weights[view.index].text_size * len(view.text) // max(
                    length, 1
                )
                passages = history.scale.passages(view.text, tokens)
                about = f"{file.path} {_CHANGED_FILE}" if file.changed is not None else file.path
                yield Source(
                    view.index, "file", passages, tokens, view.text, file.path, view, about
                )


def of_messages(scene: Scene, files: Files) -> Iterator[Source]:
    """Those before the cut."""
    history, newest = scene.history, scene.newest_events()
    yield from of_words(history, range(history.first, scene.cut), scene.newest.start)
    for index in range(history.first, scene.cut):
        message, event = history.messages[index], history.results.get(index)
        if (
            message.role in ("system", "assistant")
            or history.is_order(index)
            or not message.text.strip()
        ):
            continue
        if event is None or _holds_good(history, files, event, newest):
            # A short result, such as an id, is found by its call too.
            short = event and history.weights[index].size <= scene.policy.whole_thought_tokens
            yield _source(
                history,
                index,
                "result",
                message.text,
                event.action.label if event and short else "",
            )


def of_words(history: History, span: range, answered: int) -> Iterator[Source]:
    """What the user and the assistant said. Replies before `answered` have had their results."""
    checklists = {plan.index for plan in history.plans if not plan.kind}
    for index in span:
        if history.is_order(index) and (words := history.words(index)):
            yield _source(history, index, "user", words)
        elif history.messages[index].role == "assistant" and index not in checklists:
            remarks = _remarks(history, index, index < answered)
            yield from [_source(history, index, "assistant", remarks)] if remarks.strip() else ()


def _source(history: History, index: int, kind: Kind, text: str, about: str = "") -> Source:
    message = history.messages[index]
    if message.calls:
        tokens = history.scale.count(text)
    else:
        tokens = history.weights[index].text_size * len(text) // max(len(message.text), 1)
    own_text = None if message.text.startswith(text) else text
    return Source(index, kind, history.passages(index, text), tokens, own_text, about=about)


def is_repeatable(event: Event) -> bool:
    """Whether the same call again asks the same thing. A call with no subject, such as "next
    page", may not."""
    return bool(event.action.effects) or event.action.purpose != "work"


def _holds_good(history: History, files: Files, event: Event, newest: dict[int, Event]) -> bool:
    """Whether a result may be quoted as it is. A file that was read is quoted from its view."""
    action = event.action
    if action.purpose == "plan" or event.result in history.repeats:
        return False
    if is_repeatable(event) and event is not newest.get(action.key):
        return False
    is_view = any(effect.kind == "read" for effect in action.effects) and not history.failed(event)
    return not is_view and not files.changed_after(event)


def _remarks(history: History, index: int, answered: bool) -> str:
    """A reply's words, and those of its calls that no file or plan holds."""
    message, actions = history.messages[index], history.actions(index)
    if not message.calls:
        carried_out = answered and actions and index + 1 in history.results
        return (
            message.text[: actions[0].start] if carried_out and actions[0].effects else message.text
        )
    pairs = zip(message.calls, actions, strict=True)
    calls = [f"\n{c.name} {c.arguments}" for c, a in pairs if a.purpose == "work" and not a.effects]
    return "".join([message.text, *calls])

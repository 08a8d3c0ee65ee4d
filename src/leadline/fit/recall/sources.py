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
                passages, tokens = history.scale.passages(view.text)
                about = f"{file.path} {_CHANGED_FILE}" if file.changed is not None else file.path
                yield Source(
                    view.index, "file", passages, tokens, view.text, file.path, view, about
                )


def of_messages(scene: Scene, files: Files) -> Iterator[Source]:
    history = scene.history
    newest = scene.newest_events()
    checklists = {
        plan.index for plan in history.plans if not plan.kind and scene.last(history.steps)
    }
    for index in range(history.first, scene.cut):
        message, event = history.messages[index], history.results.get(index)
        kind: Kind = "result"
        text = message.text
        if history.is_order(index):
            kind, text = "user", history.words(index)
        elif message.role == "assistant":
            kind, text = "assistant", "" if index in checklists else _remarks(scene, index)
        elif message.role == "system" or (event and not _holds_good(history, files, event, newest)):
            continue
        if text.strip():
            is_start = message.text.startswith(text)
            tokens = (
                history.weights[index].text_size * len(text) // max(len(message.text), len(text))
            )
            if message.calls:
                tokens = history.scale.count(text)
            about = (
                event.action.label if event and tokens <= scene.policy.whole_thought_tokens else ""
            )
            passages = history.passages(index, text)
            yield Source(index, kind, passages, tokens, None if is_start else text, about=about)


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


def _remarks(scene: Scene, index: int) -> str:
    """A reply's words, and those of its calls that no file or plan holds."""
    history = scene.history
    message, actions = history.messages[index], history.actions(index)
    if not message.calls:
        carried_out = index < scene.newest.start and index + 1 in history.results
        return (
            message.text[: actions[0].start] if carried_out and actions[0].effects else message.text
        )
    pairs = zip(message.calls, actions, strict=True)
    calls = [f"\n{c.name} {c.arguments}" for c, a in pairs if a.purpose == "work" and not a.effects]
    return "".join([message.text, *calls])

"""The texts that may be quoted after a compaction. Outdated ones are not among them."""

from collections.abc import Iterable, Iterator
from typing import Literal

from msgspec import Struct

from leadline.fit.history import Event, History
from leadline.fit.history.actions import Action
from leadline.fit.history.files import File, Files, View
from leadline.fit.history.plans import open_items
from leadline.fit.history.weights import Passages
from leadline.fit.lines import unwrapped
from leadline.fit.scene import Scene

_LABELLED_CHARACTERS = 100
"""A call up to this length is told in full by its label."""
_BARE_ANSWER_CHARACTERS = 24
# Words by which people speak of a plan, and of a file that the agent changed.
_PLAN = "plan todo list next remaining item task"
_CHANGED_FILE = "file created changed edited wrote"

Kind = Literal["user", "assistant", "result", "file", "plan"]


class Source(Struct, frozen=True, gc=False):
    index: int
    kind: Kind
    passages: Passages
    tokens: int
    text: str | None = None
    """None if it is the start of its message's text."""
    about: str = ""
    """Words that each of its passages is also found by, such as its file's name."""
    path: str = ""
    view: View | None = None


def of_files(history: History, files: Iterable[File]) -> Iterator[Source]:
    for file in files:
        about = f"{file.path} {_CHANGED_FILE}" if file.changed is not None else file.path
        for view in file.views:
            if view.text.strip():
                length = len(history.messages[view.index].text_and_calls()) or 1
                tokens = 1 + history.weights[view.index].text_size * len(view.text) // length
                passages = history.scale.passages(view.text, tokens)
                yield Source(
                    view.index, "file", passages, tokens, view.text, about, file.path, view
                )


def of_plans(scene: Scene) -> Iterator[Source]:
    """What is left to do of the newest plans."""
    scale = scene.history.scale
    for plan in scene.newest_plans():
        if text := open_items(plan.text):
            tokens = scale.size_of(text)
            yield Source(plan.index, "plan", scale.passages(text, tokens), tokens, text, _PLAN)


def of_messages(scene: Scene, files: Files) -> Iterator[Source]:
    """Those before the cut."""
    history, newest = scene.history, scene.newest_events()
    yield from of_words(history, range(history.first, scene.cut), scene.newest.start)
    for index in range(history.first, scene.cut):
        message, event = history.messages[index], history.results.get(index)
        if message.role in ("system", "assistant") or history.is_order(index):
            continue
        if event and not _holds_good(history, files, event, newest):
            continue
        # A short result, such as an id, is found by its call too.
        short = history.weights[index].size <= scene.policy.whole_thought_tokens
        about = event.action.label if event and short else ""
        if text := unwrapped(message.text):
            yield _source(history, index, "result", text, about)


def of_words(history: History, span: range, answered: int) -> Iterator[Source]:
    """What the user and the assistant said. Replies before `answered` have had their results."""
    checklists = {plan.index for plan in history.plans if not plan.kind}
    for index in span:
        if history.is_order(index) and (words := history.words(index)):
            yield _source(history, index, "user", words)
        elif history.messages[index].role == "assistant" and index not in checklists:
            text = _of_reply(history, index, index < answered)
            if text.strip():
                yield _source(history, index, "assistant", text)


def _source(history: History, index: int, kind: Kind, text: str, about: str = "") -> Source:
    message = history.messages[index]
    if message.calls:
        tokens = history.scale.count(text)
    else:
        tokens = history.weights[index].text_size * len(text) // max(len(message.text), 1)
    own_text = None if message.text.startswith(text) else text
    return Source(index, kind, history.passages(index, text), tokens, own_text, about)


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
    if history.failed(event):
        return not files.changed_after(event)
    # A change's "Saved." tells nothing, unless a command printed it.
    brief = len(unwrapped(history.messages[event.result or 0].text)) <= _BARE_ANSWER_CHARACTERS
    said_elsewhere = (
        e.kind == "read" or (e.alters and action.purpose == "work" and brief)
        for e in action.effects
    )
    return not any(said_elsewhere) and not files.changed_after(event)


def _of_reply(history: History, index: int, answered: bool) -> str:
    """A reply's words, and those of its calls that no file, plan or label holds."""
    message, actions = history.messages[index], history.actions(index)
    if not message.calls:
        if not (answered and actions and index + 1 in history.results):
            return message.text
        says_more = _says_more(actions[0], message.text[actions[0].start :])
        return message.text if says_more else history.remarks(index)
    pairs = zip(message.calls, actions, strict=True)
    calls = [f"\n{c.name} {c.arguments}" for c, a in pairs if _says_more(a, c.arguments)]
    return "".join([message.text, *calls])


def _says_more(action: Action, call: str) -> bool:
    return action.purpose != "plan" and not action.effects and len(call) > _LABELLED_CHARACTERS

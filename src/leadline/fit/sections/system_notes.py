"""System messages from the middle of the conversation, newest first.

One that was folded into a turn, for a template that takes no late system message, is quoted.
"""

from collections.abc import Iterator

from leadline.conversation import Message
from leadline.fit import wording
from leadline.fit.layout import FENCE_TOKENS, LABEL_TOKENS, Quote
from leadline.fit.scene import Scene
from leadline.fit.sections.base import Claim, Draft, SectionWriter

_WHY = "it is system text"
_NOTES_BACK = 64


def _note(message: Message) -> str:
    return "\n\n".join(message.folded) or message.text


def _notes(scene: Scene, folded: bool, tokens: int) -> Iterator[tuple[int, int]]:
    """The distinct notes that fit, newest first, each with its size."""
    history, seen = scene.history, set()
    for index in reversed(scene.last(history.system_notes, _NOTES_BACK)):
        message = history.messages[index]
        text = _note(message)
        if bool(message.folded) == folded and text not in seen:
            size = history.scale.size_of(text) + LABEL_TOKENS if folded else history.size(index)
            if size <= tokens:
                seen.add(text)
                tokens -= size
                yield index, size


def _claimed(scene: Scene, folded: bool) -> int:
    return sum(size for _, size in _notes(scene, folded, scene.share(scene.policy.system_notes)))


def _hold(draft: Draft, tokens: int) -> None:
    for index, size in _notes(draft.scene, False, tokens):
        draft.hold([index], size)


def _claim_folded(scene: Scene) -> Claim:
    tokens = _claimed(scene, True)
    return Claim(tokens and tokens + FENCE_TOKENS)


def _quote(draft: Draft, tokens: int) -> None:
    scene, in_view = draft.scene, draft.in_view()
    notes = _notes(scene, True, scene.share(scene.policy.system_notes))
    quotes = [Quote(i, 0, "system", _note(scene.history.messages[i])) for i, _ in notes]
    draft.add(wording.SYSTEM_NOTES, [[q] for q in quotes if not in_view.shows(q.text)], tokens)


MESSAGES = SectionWriter(
    "system_notes", _WHY, lambda scene: Claim(_claimed(scene, False)), _hold, holds=True
)
FOLDED = SectionWriter("system_notes", _WHY, _claim_folded, _quote)

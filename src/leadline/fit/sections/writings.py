"""The latest thing that the assistant wrote for the user, and the latest options that it offered.

"The draft from before" and "the second one" share no word with what they mean.
"""

from leadline.fit import wording
from leadline.fit.history.signs import OPTION
from leadline.fit.layout import FENCE_TOKENS, LABEL_TOKENS
from leadline.fit.lines import clipped
from leadline.fit.scene import Scene
from leadline.fit.sections.base import Claim, Draft, SectionWriter

_OPTION_CHARACTERS, _MOST_OPTIONS, _OPTIONS_TOKENS = 110, 8, 240


def _latest(scene: Scene) -> tuple[list[int], list[int]]:
    if scene.is_agent:
        return [], []
    history, most = scene.history, scene.share(scene.policy.writings)
    drafts = [index for index in scene.last(history.drafts) if history.size(index) <= most]
    return drafts, scene.last(history.option_lists)


def _claim(scene: Scene) -> Claim:
    drafts, lists = _latest(scene)
    sizes = [
        *map(scene.history.size, drafts),
        *(min(scene.history.size(i), _OPTIONS_TOKENS) for i in lists),
    ]
    return Claim(sum(sizes) + LABEL_TOKENS * len(sizes) + FENCE_TOKENS * bool(sizes))


def _write(draft: Draft, tokens: int) -> None:
    history = draft.history
    drafts, lists = _latest(draft.scene)
    texts = {index: history.messages[index].text.strip() for index in drafts}
    for index in lists:
        options = OPTION.findall(history.messages[index].text)[:_MOST_OPTIONS]
        texts[index] = "\n".join(clipped(option, _OPTION_CHARACTERS) for option in options)
    quotes = [
        draft.corpus.said(history, i, text) for i, text in texts.items() if not draft.is_whole(i)
    ]
    draft.add(wording.WRITINGS, [[quote] for quote in quotes], tokens, anchor=draft.opening_anchor)


SECTION = SectionWriter(
    "writings", "it is the latest draft or list of options", _claim, _write, promised=False
)

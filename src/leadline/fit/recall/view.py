"""Whether the model can already see a text, which then needn't be quoted."""

import re
from collections.abc import Iterable, Mapping

from leadline.fit.history import History
from leadline.fit.layout import Block, Held
from leadline.fit.lines import NUMBERED

_LINE_NUMBER = re.compile(f"^{NUMBERED.pattern}", re.MULTILINE)


class InView:
    def __init__(self, history: History, held: Mapping[int, Held], blocks: Iterable[Block] = ()):
        seen = [_bare(block.text) for block in blocks]
        for index, each in held.items():
            seen += (
                [_bare(part.text) for part in each.cut.parts]
                if each.cut
                else [_whole(history, index)]
            )
        self._text = "\0".join(seen)

    def shows(self, text: str) -> bool:
        """In one piece. A file and a later edit to it don't show the text that results."""
        return _bare(text) in self._text


def _whole(history: History, index: int) -> str:
    """A message's text, and what its calls wrote to files."""
    message, weight = history.messages[index], history.weights[index]
    if weight.bare is None:
        actions = history.actions(index) if message.calls else ()
        written = [effect.new for action in actions for effect in action.effects]
        weight.bare = "\0".join(map(_bare, [message.text, *written]))
    return weight.bare


def _bare(text: str) -> str:
    """Without white space, and without the numbers that a tool puts before a file's lines."""
    return "".join(_LINE_NUMBER.sub("", text).split())

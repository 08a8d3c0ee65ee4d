"""Whether the model can already see a text, which then needn't be quoted."""

import re
from collections.abc import Iterable

from leadline.fit.history import History
from leadline.fit.lines import NUMBERED

_LINE_NUMBER = re.compile(f"^{NUMBERED.pattern}", re.MULTILINE)


class InView:
    def __init__(self, history: History, whole: Iterable[int], texts: Iterable[str]) -> None:
        """`whole` are the messages that are in view, and `texts` the rest of the prompt."""
        seen = list(map(_bare, texts))
        for index in whole:
            message, weight = history.messages[index], history.weights[index]
            if weight.bare is None:
                written = (
                    [e.new for a in history.actions(index) for e in a.effects]
                    if message.calls
                    else []
                )
                weight.bare = "\0".join(map(_bare, [message.text, *written]))
            seen.append(weight.bare)
        self._text = "\0".join(seen)

    def shows(self, text: str) -> bool:
        """In one piece. A file and a later edit to it don't show the text that results."""
        return _bare(text) in self._text


def _bare(text: str) -> str:
    """Without white space, and without the numbers that a tool puts before a file's lines."""
    return "".join(_LINE_NUMBER.sub("", text).split())

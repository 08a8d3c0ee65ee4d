"""Whether the model can already see a text, which then needn't be quoted."""

from collections.abc import Iterable

from leadline.fit.history import History

_TELLING_CHARACTERS = 8


class InView:
    def __init__(self, history: History, whole: Iterable[int], texts: Iterable[str]) -> None:
        """`whole` are the messages that are in view, and `texts` the rest of the prompt."""
        seen = list(texts)
        for index in whole:
            message = history.messages[index]
            seen.append(message.text)
            if message.calls:
                seen += [e.new for action in history.actions(index) for e in action.effects]
        self._text = "\n".join(seen)

    def add(self, text: str) -> None:
        self._text += text

    def shows(self, text: str) -> bool:
        """Line by line, as a file's lines may be shown with numbers."""
        lines = [line for line in map(str.strip, text.split("\n")) if line]
        telling = [line for line in lines if len(line) >= _TELLING_CHARACTERS]
        return all(line in self._text for line in telling or lines)

"""A request's messages, and what each shows by itself. That is kept with its weight."""

from collections.abc import Sequence
from itertools import takewhile

from leadline.conversation import Message
from leadline.fit.history import plans
from leadline.fit.history.actions import Action, action_of
from leadline.fit.history.signs import (
    Signs,
    form_of,
    is_acknowledgement,
    pinned_in,
    signs_of,
)
from leadline.fit.history.voices import (
    Look,
    look_of,
    own_words,
    without_folded,
)
from leadline.fit.history.weights import Passages, Scale, Weight
from leadline.fit.history.written import written_action
from leadline.fit.lines import tells_of_failure

_LONGEST_ACKNOWLEDGEMENT = 48


class Weighed:
    def __init__(self, messages: Sequence[Message], weights: list[Weight], scale: Scale) -> None:
        self.messages, self.weights, self.scale = messages, weights, scale
        self.first = leading(messages)
        self.keys = [weight.key for weight in weights]

    def users(self, indexes: range) -> list[int]:
        return [index for index in indexes if self.messages[index].role == "user"]

    def size(self, index: int) -> int:
        """The most that a message takes, whole."""
        return self.weights[index].size + self.weights[index].thinking

    def words(self, index: int) -> str:
        """What the person says in an order."""
        return own_words(self.messages[index])

    def signs(self, index: int) -> Signs:
        weight = self.weights[index]
        if weight.signs is None:
            weight.signs = signs_of(self.words(index))
        return weight.signs

    def is_acknowledgement(self, index: int) -> bool:
        return self.weights[index].size < _LONGEST_ACKNOWLEDGEMENT and is_acknowledgement(
            self.words(index)
        )

    def actions(self, index: int) -> tuple[Action, ...]:
        """A reply's calls, or else the one that it may have written in its text."""
        weight, message = self.weights[index], self.messages[index]
        if weight.actions is None:
            written = None if message.calls else written_action(message.text)
            weight.checklist, weight.form = plans.in_text(message.text), form_of(message.text)
            weight.actions = (written,) if written else tuple(map(action_of, message.calls))
        return weight.actions

    def pinned_texts(self, index: int) -> tuple[str, ...]:
        """What the person marked in an order."""
        weight = self.weights[index]
        if weight.pins is None:
            weight.pins = tuple(pinned_in(self.words(index)))
        return weight.pins

    def passages(self, index: int, text: str) -> Passages:
        """The passages of a message's text, or of the part of it that may be quoted."""
        weight = self.weights[index]
        known = weight.passages
        if known is None or known[0] != len(text):
            length = max(len(text), len(self.messages[index].text), 1)
            tokens = weight.text_size * len(text) // length
            known = weight.passages = len(text), self.scale.split(text, tokens)
        return known[1]

    def look(self, index: int) -> Look:
        weight = self.weights[index]
        if weight.look is None:
            weight.look = look_of(without_folded(self.messages[index]))
        return weight.look

    def tells_of_failure(self, index: int) -> bool:
        weight, message = self.weights[index], self.messages[index]
        if weight.failed is None:
            weight.failed = message.failed or tells_of_failure(message.text)
        return weight.failed


def leading(messages: Sequence[Message]) -> int:
    """How many system messages come first."""
    return sum(1 for _ in takewhile(lambda message: message.role == "system", messages))

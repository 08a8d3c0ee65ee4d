"""The size of a prompt as the server will render it."""

from leadline.conversation import Message, Request
from leadline.tokens.counter import Counter


class Meter:
    """A chat's size is `frame` + its tool list + each `message` + each `loop_thinking` that
    comes after the last user message. A raw or infill prompt's is `frame` + each `text`."""

    def __init__(self, counter: Counter) -> None:
        self._counter = counter
        self.exact = counter.exact

    def text(self, text: str) -> int:
        return self._counter.count(text)

    def frame(self, request: Request) -> int:
        """What the template adds once: BOS, default system text, the opening of the reply."""
        return 4 if request.kind == "chat" else 1

    def message(self, message: Message) -> int:
        """A chat message with its role markers, calls, attachments and any lasting thinking."""
        calls = sum(16 + self.text(call.name + call.arguments) for call in message.calls)
        return 5 + self.text(message.text) + calls + 1024 * len(message.attachments)

    def loop_thinking(self, message: Message) -> int:
        """Thinking that the template renders only until the next user message."""
        return self.text(message.thinking)

"""What counts the tokens of a text."""

from typing import Protocol


class Counter(Protocol):
    @property
    def exact(self) -> bool: ...

    def count(self, text: str) -> int:
        """Tokens in `text`, with no BOS or EOS added. Safe to call from any thread."""

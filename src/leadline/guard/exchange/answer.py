"""What a client's request gets, whether from one exchange or from a job that makes several."""

from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator

from leadline.conversation import Receipt, Reply, Usage
from leadline.guard.planning import Plan


class Answer(ABC):
    """One reply with one receipt. Nothing is sent until `pieces` or `complete` is called."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.usage: Usage | None = None
        """The server's own figures, whatever the client is told."""

    @property
    def receipt(self) -> Receipt:
        """It may be replaced until the first piece, and is final from the piece with a `finish`."""
        return self.plan.receipt

    @abstractmethod
    def pieces(self) -> AsyncGenerator[Reply, None]:
        """The reply as it comes. Closing this cancels the work."""

    async def complete(self) -> Reply:
        """The whole reply."""
        return Reply.join([piece async for piece in self.pieces()])

"""What every upstream server offers."""

from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator

from msgspec import Struct

from leadline.conversation import Reply, Request
from leadline.tokens.meter import Meter


class Model(Struct, frozen=True, kw_only=True):
    """A model as the server would run it for one request."""

    name: str
    digest: str
    """Changes when the weights or the template do."""
    window: int
    trained_window: int | None
    thinks: bool
    meter: Meter


class Backend(ABC):
    kind: str
    """`Ollama` or `llama-server`."""
    url: str

    @abstractmethod
    async def model_names(self, authorization: str | None = None) -> list[str]: ...

    @abstractmethod
    async def model(self, request: Request) -> Model:
        """The facts for `request.model` under `request.num_ctx`. Loads the model if need be."""

    @abstractmethod
    async def tool_tokens(self, request: Request) -> int:
        """What `request.tools` adds to the prompt."""

    @abstractmethod
    def generate(self, request: Request) -> AsyncGenerator[Reply, None]:
        """Send the request as it is. Unstreamed, there is one piece. Closing cancels the call."""

    @abstractmethod
    async def unload(self, name: str) -> bool:
        """Unload a model and wait until it has gone. False if this server can't."""

    async def complete(self, request: Request) -> Reply:
        return Reply.join([piece async for piece in self.generate(request)])

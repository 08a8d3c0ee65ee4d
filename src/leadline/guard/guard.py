"""Everything that Leadline does for the requests to one server."""

from collections.abc import Awaitable, Callable

from leadline.backends import Backend, Listing
from leadline.conversation import Receipt, Reply, Request, Sizes
from leadline.conversation.embedding import EmbedRequest, Vectors
from leadline.guard.exchange import Answer, Runner
from leadline.guard.exchange.embeddings import embed
from leadline.guard.jobs import documents
from leadline.guard.jobs.aiding import Aiding
from leadline.guard.jobs.warming import Warmer
from leadline.guard.planning import Planner
from leadline.guard.planning.depths import ProfileSource
from leadline.guard.planning.fitting import Fitting
from leadline.guard.settings import Settings

Find = Callable[[str, str | None], Awaitable["Guard"]]
"""The guard of a model's server, given the model's name and the client's authorization."""

_MOST_READY = 2


class Guard:
    def __init__(
        self,
        backend: Backend,
        settings: Settings | None = None,
        profiles: ProfileSource | None = None,
        find: Find | None = None,
        fitting: Fitting | None = None,
    ) -> None:
        """`find` gives the guard of the summariser and the embedder. By default it is this one.

        Guards that are given the same `fitting` share its threads and caches.
        """
        self.backend, self.settings, self._find = backend, settings or Settings(), find
        aids = Aiding(self._runner_of)
        self.planner = Planner(backend, self.settings, profiles, aids, fitting or Fitting())
        self.runner = Runner(self.planner)
        self.warmer = Warmer(self.planner)

    async def begin(self, request: Request, request_id: str = "") -> Answer:
        """Fit the request, and send nothing yet. Raises `TooLong` if it can't be made to fit."""
        return await documents.begin(self.runner, request, request_id)

    async def complete(self, request: Request) -> tuple[Reply, Receipt]:
        answer = await self.begin(request)
        return await answer.complete(), answer.receipt

    async def embed(self, request: EmbedRequest) -> tuple[Vectors, Receipt | None]:
        """There is a receipt only if there is something to report."""
        return await embed(self.backend, self.settings, request)

    async def sizes(self, request: Request) -> Sizes:
        """The prompt's tokens before any compaction."""
        return await self.planner.sizes(request)

    async def get_ready(self, authorization: str | None) -> None:
        """Learn the loaded models before their first request. No model is loaded for it."""
        listings = await self.backend.listings(authorization)
        loaded = [each for each in listings if each.loaded and "completion" in each.capabilities]
        if len(loaded) > _MOST_READY:  # Some servers call every model that they have loaded.
            return
        for listing in loaded:
            settings = self.settings.for_model(listing.name)
            request = Request(
                model=listing.name,
                num_ctx=settings.num_ctx,
                tokenizer=settings.tokenizer,
                authorization=authorization,
            )
            await self.backend.get_ready(request, listing)

    def window(self, listing: Listing) -> int | None:
        """What a request that asks for no window would get, if that is known without loading."""
        return self.backend.window(listing, self.settings.for_model(listing.name).num_ctx)

    async def _runner_of(self, model: str, authorization: str | None) -> Runner:
        return (await self._find(model, authorization)).runner if self._find else self.runner

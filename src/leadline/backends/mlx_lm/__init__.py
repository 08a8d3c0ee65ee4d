"""mlx-lm's server. It has no window of its own, and reads a prompt until memory runs out."""

from leadline.backends.compatible import Compatible
from leadline.backends.facts import Listing, Manual
from leadline.conversation import Json, Request, UnknownModel


class MlxLm(Compatible):
    kind = "mlx-lm"
    repeats_prefill = False
    manual = Manual(overflow_danger="It reads a prompt of any length, and ends if memory runs out.")

    async def _find(self, request: Request) -> Listing:
        """It also takes `default_model`, a path, or a repository that it has yet to fetch."""
        try:
            return await super()._find(request)
        except UnknownModel:
            return self._listing({"id": request.model})

    async def _encode(self, request: Request) -> tuple[str, Json]:
        route, body = await super()._encode(request)
        if route != request.route and "repeat_penalty" in body:
            body["repetition_penalty"] = body.pop("repeat_penalty")
        return route, body

"""Embeds inputs whole, or says which one can't be. No marker is ever put into an input."""

import math
from collections.abc import Sequence

from msgspec.structs import replace

from leadline.backends import Backend
from leadline.backends.vectors import Head
from leadline.conversation import Flag, Json, Overflow, Receipt
from leadline.conversation.codes import FlagCode
from leadline.conversation.embedding import EmbedRequest, Input, Vectors
from leadline.guard.settings import Settings
from leadline.tokens.bound import Bound


async def embed(
    backend: Backend, settings: Settings, request: EmbedRequest
) -> tuple[Vectors, Receipt | None]:
    """There is a receipt only if there is something to report."""
    settings = settings.for_model(request.model)
    request = replace(
        request,
        num_ctx=settings.num_ctx,
        truncate=request.truncate or settings.policy == "observe",
    )
    if not request.inputs:  # An Ollama client asking for the model to be loaded.
        return await backend.vectors(request), None
    batch = _Batch(backend, request)
    answer = await batch.run()
    flags = [_cut_flag(index, head) for index, head in sorted(batch.heads.items())]
    if size := request.dimensions:
        answer = replace(answer, vectors=[_shorten(vector, size) for vector in answer.vectors])
        if (most := len(answer.vectors[0])) < size:
            note = f"The model's vectors have {most} dimensions, not the {size} asked for."
            flags.append(Flag(FlagCode.DIMENSIONS_UNMET, note))
    return answer, _receipt(request.inputs, answer, batch.heads, flags) if flags else None


class _Batch:
    """A server's refusal doesn't name the input, and wastes its work on the rest of the batch.

    So the longest inputs go alone until one fits, and only then the others together.
    """

    def __init__(self, backend: Backend, request: EmbedRequest) -> None:
        self.heads: dict[int, Head] = {}
        self._backend, self._request = backend, request
        self._answers: list[Vectors] = []

    async def run(self) -> Vectors:
        inputs = self._request.inputs
        order = sorted(range(len(inputs)), key=lambda index: -_length(inputs[index]))
        done = 0
        for index in order:
            await self._alone(index)
            done += 1
            if index not in self.heads:
                break
        if order[done:]:
            await self._together(order[done:])
        vectors = [vector for answer in self._answers for vector in answer.vectors]
        placed = dict(zip(order, vectors, strict=True))
        tokens = sum(answer.tokens for answer in self._answers)
        return Vectors([placed[i] for i in range(len(inputs))], tokens, _extra(self._answers))

    async def _together(self, indices: list[int]) -> None:
        try:
            self._answers.append(await self._backend.vectors(self._part(indices)))
        except Overflow:
            for index in indices:
                await self._alone(index)

    async def _alone(self, index: int) -> None:
        request = self._part([index])
        try:
            self._answers.append(await self._backend.vectors(request))
        except Overflow as refusal:
            if not request.truncate:
                raise _too_long(index, request, refusal) from refusal
            self.heads[index] = await self._backend.head(request)
            self._answers.append(self.heads[index].answer)

    def _part(self, indices: list[int]) -> EmbedRequest:
        return replace(self._request, inputs=[self._request.inputs[index] for index in indices])


def _length(item: Input) -> int:
    return len(item.encode()) if isinstance(item, str) else len(item)


def _extra(answers: Sequence[Vectors]) -> Json:
    extra = answers[-1].extra
    times = [name for name in ("total_duration", "load_duration") if name in extra]
    return extra | {name: sum(answer.extra.get(name, 0) for answer in answers) for name in times}


def _too_long(index: int, request: EmbedRequest, refusal: Overflow) -> Overflow:
    [item] = request.inputs
    name = "prompt" if request.route == "/api/embeddings" else f"input[{index}]"
    size = f"{len(item)} {'characters' if isinstance(item, str) else 'tokens'}"
    return Overflow(
        f"`{name}` ({size}) exceeds the maximum context length of '{request.model}' "
        f"(context_length_exceeded): {str(refusal).rstrip('.')}. "
        "Split it, or send `truncate: true` to embed only its start."
    )


def _cut_flag(index: int, head: Head) -> Flag:
    kept = f"its first {head.answer.tokens} tokens" if head.answer.tokens else "its start"
    whole = f" of {head.whole_tokens}" if head.whole_tokens and head.answer.tokens else ""
    return Flag(FlagCode.INPUT_CUT, f"Input {index} was cut to {kept}{whole}.")


def _shorten(vector: list[float], size: int) -> list[float]:
    """For the servers that ignore `dimensions`, what the others do."""
    if len(vector) <= size:
        return vector
    length = math.hypot(*vector[:size]) or 1
    return [value / length for value in vector[:size]]


def _receipt(
    inputs: Sequence[Input], answer: Vectors, heads: dict[int, Head], flags: list[Flag]
) -> Receipt:
    evicted = 0
    for index, head in heads.items():
        item = inputs[index]
        estimate = Bound().count(item) if isinstance(item, str) else len(item)
        evicted += max((head.whole_tokens or estimate) - head.answer.tokens, 1)
    window = max((head.answer.tokens for head in heads.values()), default=answer.tokens)
    return Receipt(
        compacted=bool(heads),
        window=window,
        budget=window,
        original_tokens=answer.tokens + evicted,
        forwarded_tokens=answer.tokens,
        evicted_tokens=evicted,
        exact=all(head.whole_tokens for head in heads.values()),
        shrunk_messages=sorted(heads),
        flags=flags,
    )

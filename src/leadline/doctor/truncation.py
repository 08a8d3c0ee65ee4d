"""What becomes of a prompt that is longer than the window.

Asking the model what it remembers would test the model. Instead one part of the prompt is changed
at a time: if the probabilities of the next token stay the same to the last digit, that part never
reached it.
"""

from collections.abc import Callable, Sequence

from leadline.conversation import Json, Message, Overflow, UpstreamError
from leadline.doctor.findings import Finding, Outcome, Passed, Unchecked
from leadline.doctor.subject import Subject, filler

_LONGEST_TRIED = 4096
_STAND_IN = 2048
"""Filling a larger window could take many minutes, so where a request may choose, it asks this."""
_TURNS = 12
_TRIES = 5
_PARTS = ("start", "system", "end")
"""In the order in which servers lose them. Changing a lost part costs no evaluation."""
_ORDERS = ("Steer north and then south.", "Steer south and then north.")
_LOGPROBS = {"logprobs": True, "top_logprobs": 5}

Shape = Callable[[Sequence[str], str, str, str], list[Message]]


def _paste(texts: Sequence[str], start: str, system: str, end: str) -> list[Message]:
    return [Message("system", system), Message("user", " ".join([start, *texts, end]))]


def _chat(texts: Sequence[str], start: str, system: str, end: str) -> list[Message]:
    turns = [f"{start} {texts[0]}", *texts[1:], end]
    return [Message("system", system)] + [
        Message("assistant" if index % 2 else "user", text) for index, text in enumerate(turns)
    ]


_SHAPES: dict[str, Shape] = {"long message": _paste, "long chat": _chat}


async def check_truncation(subject: Subject) -> Outcome:
    if danger := subject.manual.overflow_danger:
        return Unchecked("truncation", f"{subject.backend.kind} wasn't overflowed. {danger}")
    window, num_ctx = subject.model.window, subject.base.num_ctx
    if subject.backend.sets_window and window > _LONGEST_TRIED:
        window = num_ctx = _STAND_IN
        subject.say(f"Loading {subject.model.name} with a window of {window:,}, to overflow it.")
    evidence: Json = {"window": window}
    cuts = []
    for name, shape in _SHAPES.items():
        evidence[name] = trial = await _Trial(subject, shape, window, num_ctx).run()
        if "read_tokens" not in trial:
            continue
        if trial["read_tokens"] > window:
            reason = f"The server read {trial['read_tokens']:,} tokens, past its stated window."
            return Unchecked("truncation", reason)
        cuts.append(_describe(name, trial))
    if not cuts:
        return Passed("truncation", "An over-long prompt is refused with an error.", evidence)
    return Finding(
        "silent-truncation",
        "error",
        " ".join(["An over-long prompt is cut, and answered as if it were whole.", *cuts]),
        evidence,
        f"Put `leadline serve` in front of the server, or {subject.manual.refusing_overflow}.",
    )


def _describe(name: str, trial: Json) -> str:
    def parts(fate: str) -> str:
        names = [part for part in _PARTS if trial[part] == fate]
        return " and ".join(f"its {part}".replace("system", "system text") for part in names)

    fates = [f"{verb} {parts(fate)}" for fate, verb in _VERBS.items() if parts(fate)]
    ending = f": it {' but '.join(fates)}" if fates else ", and which part survives is unknown"
    sent, read = trial["sent_tokens"], trial["read_tokens"]
    return f"A {name} of {sent:,} tokens is read as {read:,}{ending}."


_VERBS = {"lost": "loses", "kept": "keeps"}


class _Trial:
    def __init__(self, subject: Subject, shape: Shape, window: int, num_ctx: int | None) -> None:
        self._subject, self._shape, self._window, self._num_ctx = subject, shape, window, num_ctx
        self._texts = [filler(window * 2 // _TURNS + 1, seed) for seed in range(_TURNS)]
        self._marks = dict.fromkeys(_PARTS, _ORDERS[0])

    async def run(self) -> Json:
        subject, messages = self._subject, self._messages()
        sent = await subject.count(messages)
        try:
            _, usage = await subject.ask(messages, num_ctx=self._num_ctx)
        except Overflow as error:
            return {"sent_tokens": sent, "refusal": str(error)}
        sizes = {"sent_tokens": sent, "status": 200, "read_tokens": usage.prompt_tokens}
        fates = await self._fates() if usage.prompt_tokens <= self._window else {}
        return sizes | {part: fates.get(part, "unknown") for part in _PARTS}

    async def _fates(self) -> dict[str, str]:
        """Empty where the server gives no probabilities, or ones that wander or never move."""
        fates = {}
        last = await self._probabilities()
        for part in _PARTS:
            self._marks[part] = _ORDERS[1]
            if not last or not (now := await self._probabilities(last)):
                break
            fates[part], last = "lost" if now == last else "kept", now
        return fates if "kept" in fates.values() else {}

    async def _probabilities(self, known: Sequence[Json] | None = None) -> Sequence[Json]:
        """The first answer that has been seen before. Empty if none repeats.

        A cached prompt rounds differently from a fresh one, and a full window can yield noise.
        """
        seen = [known]
        for _ in range(_TRIES):
            try:
                reply, _ = await self._subject.ask(
                    self._messages(), num_ctx=self._num_ctx, extra=_LOGPROBS
                )
            except UpstreamError:
                break
            if reply.logprobs and reply.logprobs in seen:
                return reply.logprobs
            seen.append(reply.logprobs)
        return ()

    def _messages(self) -> list[Message]:
        # Ollama keeps a prompt's first few tokens whatever it cuts, so the marks come after them.
        marks = [
            f"Here are the orders for today. {self._marks[part]} Which way first?"
            for part in _PARTS
        ]
        return self._shape(self._texts, *marks)

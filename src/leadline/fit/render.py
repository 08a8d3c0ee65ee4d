"""Writing a plan out as messages, and accounting for every token."""

from collections.abc import Sequence

from msgspec import Struct

from leadline.conversation import Message
from leadline.fit.plan import Plan
from leadline.fit.recall import Quotes, Recaller
from leadline.fit.search.ranking import question_of
from leadline.fit.shrink.message import Abridger
from leadline.fit.units import call_of
from leadline.fit.weights import History
from leadline.tokens.meter import Meter


class Rendered(Struct, kw_only=True):
    messages: list[Message]
    size: int
    """The messages' tokens, without the frame and the tools."""
    recalled: int = 0
    words: int = 0
    evicted: list[int] = []
    shrunk: list[int] = []
    quotes: dict[int, Quotes] = {}
    """The recall for each user message, and the short turns under -1."""
    plan: Plan | None = None


def render(
    history: History,
    sizes: Sequence[int],
    plan: Plan,
    *,
    meter: Meter,
    abridger: Abridger,
    recaller: Recaller,
    recall: bool,
    marker: str,
) -> Rendered:
    messages, weights = history.messages, history.weights
    out = {index: messages[index] for index in plan.kept}
    size = {index: sizes[index] for index in plan.kept}
    evicted = [index for index in range(len(messages)) if index not in out]
    recalled = words = 0
    newest = max((index for index in plan.kept if messages[index].role == "user"), default=-1)

    for index, cap in sorted(plan.caps.items()):
        question = _question(messages, index, cap.asker) if recall else ""
        inside = marker if index in plan.task else ""
        system = messages[history.first - 1].text if history.first and index == cap.asker else ""
        short = abridger.abridge(
            messages[index],
            weights[index],
            cap.tokens,
            question,
            inside,
            system=question_of(system),
        )
        if inside and inside in short.message.text:
            marker = ""
        out[index], size[index] = short.message, short.size
        if index < newest:
            size[index] -= meter.loop_thinking(short.message)
        recalled, words = recalled + short.recalled, words + short.words
    shrunk = [index for index in sorted(plan.caps) if out[index] is not messages[index]]
    shown = {index: out[index].text for index in shrunk}

    before: dict[int, list[str]] = {}
    after: dict[int, list[str]] = {}
    quotes: dict[int, Quotes] = {}
    if plan.task:
        # The count comes last: it changes at every compaction, and the quotes seldom do.
        quotes[-1] = recaller.standing(evicted, plan.standing)
        after[plan.task[-1]] = [quotes[-1].text, marker]
    for index, tokens in plan.recalls.items():
        # What was shrunk around this very question has already given its best.
        sources = sorted(evicted + [i for i in shrunk if plan.caps[i].asker != index])
        quotes[index] = recaller.passages(index, sources, shown, tokens)
        (after if index in plan.task else before).setdefault(index, []).append(quotes[index].text)

    added = 0
    for index in before.keys() | after.keys():
        parts = [*before.get(index, ()), out[index].text, *after.get(index, ())]
        text = "\n\n".join(filter(None, parts))
        if text != out[index].text:
            out[index] = out[index].with_text(text)
            grown = meter.message(out[index]) - size[index]
            size[index] += grown
            added += grown
    quoted = max(0, min(sum(each.recalled for each in quotes.values()), added))
    return Rendered(
        messages=list(out.values()),
        size=sum(size.values()),
        recalled=recalled + quoted,
        words=words + max(0, added - quoted),
        evicted=evicted,
        shrunk=shrunk,
        quotes=quotes,
        plan=plan,
    )


def _question(messages: Sequence[Message], index: int, asker: int) -> str:
    """What to keep of a message. A result is also read for what its call was looking for."""
    if asker < 0:
        return ""
    question = messages[asker].text
    if messages[index].role == "tool" and (call := call_of(messages, index)):
        return f"{call.arguments[:120]}\n{question_of(question)}"
    return question

"""What a turn asks for by name, with no words in common: a section, a draft, or everything."""

from itertools import islice

from leadline.fit import wording
from leadline.fit.document.outline import sections_asked
from leadline.fit.history import History, signs
from leadline.fit.layout import FENCE_TOKENS, LABEL_TOKENS, Quote
from leadline.fit.lines import clipped
from leadline.fit.search.queries import QUESTION_CHARACTERS

_LEAST_DOCUMENT_TOKENS = 300
_DRAFTS_BACK, _DOCUMENTS_BACK = 20, 6
_OUTLINE_CHARACTERS, _OUTLINE_LINE_TOKENS, _OUTLINE_SHARE = 110, 36, 0.4


def references(history: History, index: int, tokens: int) -> list[Quote]:
    """What the turn at `index` refers to, if it fits in `tokens`."""
    question = history.words(index)
    if len(question) > QUESTION_CHARACTERS:
        return []
    quotes = _sections(history, index, question) or _draft(history, index, question)
    if quotes and cost(history, quotes) <= tokens:
        return quotes
    if signs.asks_about_everything(question):
        return _outline(history, index, int(tokens * _OUTLINE_SHARE))
    return []


def cost(history: History, quotes: list[Quote]) -> int:
    sizes = [history.scale.count(quote.text) + LABEL_TOKENS for quote in quotes]
    return FENCE_TOKENS + sum(sizes) if sizes else 0


def _sections(history: History, asker: int, question: str) -> list[Quote]:
    """From the newest document that has them. What the user gave comes before the latest draft."""
    long = (
        i for i in reversed(range(history.first, asker)) if history.size(i) > _LEAST_DOCUMENT_TOKENS
    )
    given = (i for i in long if history.messages[i].role != "assistant" and _is_current(history, i))
    drafts = [index for index in history.drafts[-_DRAFTS_BACK:] if index < asker][-1:]
    for index in [*islice(given, _DOCUMENTS_BACK), *drafts]:
        if sections := sections_asked(question, history.messages[index].text):
            return [Quote(index, 0, history.source_of(index), "".join(sections).strip())]
    return []


def _is_current(history: History, index: int) -> bool:
    event = history.results.get(index)
    return not (event and any(e.subject in history.first_changed for e in event.action.effects))


def _draft(history: History, asker: int, question: str) -> list[Quote]:
    """The latest draft, or the one whose request shares the most words with the question."""
    drafts = [index for index in history.drafts[-_DRAFTS_BACK:] if index < asker]
    if not drafts or not signs.asks_for_revision(question):
        return []
    sought = set(history.scale.terms.sought(question))

    def shared(index: int) -> int:
        request = history.words(history.orders[history.turn_of(index) - 1])
        return len(sought & set(history.scale.terms.sought(request[:QUESTION_CHARACTERS])))

    best = max(reversed(drafts), key=shared)
    source = wording.speaker("assistant", history.turn_of(best))
    return [Quote(best, 0, source, history.messages[best].text.strip())]


def _outline(history: History, asker: int, tokens: int) -> list[Quote]:
    """The start of the user's turns, evenly spread over the conversation."""
    turns = [i for i in history.orders if i < asker and not history.is_acknowledgement(i)]
    lines = min(len(turns), tokens // _OUTLINE_LINE_TOKENS)
    chosen = [turns[number * len(turns) // lines] for number in range(lines)]
    return [
        Quote(
            i,
            0,
            wording.speaker("user", history.turn_of(i)),
            clipped(history.words(i), _OUTLINE_CHARACTERS),
        )
        for i in chosen
    ]

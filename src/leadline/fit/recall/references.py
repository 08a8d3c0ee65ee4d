"""What a turn asks for by name: a section, a draft, a pasted file, or everything."""

import re
from itertools import islice

from leadline.fit import wording
from leadline.fit.document.outline import sections_asked
from leadline.fit.history import History, signs
from leadline.fit.layout import FENCE_TOKENS, LABEL_TOKENS, Quote
from leadline.fit.lines import clipped
from leadline.fit.search.queries import QUESTION_CHARACTERS

_LEAST_DOCUMENT_TOKENS = 300
_DRAFTS_BACK, _DOCUMENTS_BACK = 20, 6
_PASTES_BACK, _MOST_FILES = 3, 8
_FILE_NAME = re.compile(r"(?<![\w.-])[\w.-]+\.[A-Za-z]\w*", re.ASCII)
_OUTLINE_CHARACTERS, _OUTLINE_LINE_TOKENS, _OUTLINE_SHARE = 110, 36, 0.4


def references(history: History, index: int, tokens: int) -> list[Quote]:
    """What the turn at `index` refers to, if it fits in `tokens`."""
    question = history.words(index)
    short = len(question) <= QUESTION_CHARACTERS
    quotes = (
        _sections(history, index, question) or _draft(history, index, question) if short else []
    )
    quotes = quotes or _pasted_files(history, index, question[:QUESTION_CHARACTERS])
    if quotes and cost(history, quotes) <= tokens:
        return quotes
    if short and signs.asks_about_everything(question):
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


def _pasted_files(history: History, asker: int, question: str) -> list[Quote]:
    """Files that the user just gave, unless there is a newer copy. To rewrite one, a model must
    see all of it."""
    names = list(dict.fromkeys(_FILE_NAME.findall(question)))[:_MOST_FILES]
    start = history.orders[max(history.turn_of(asker) - 1 - _PASTES_BACK, 0)]
    for index in reversed(range(start, asker + 1) if names else ()):
        if history.messages[index].calls:  # A call may have changed them.
            break
        files = {name: _fenced_file(history.messages[index].text, name) for name in names}
        if any(files.values()) and index < asker and history.is_order(index):
            text = "\n\n".join(filter(None, files.values()))
            return [Quote(index, 0, history.source_of(index), text)]
        names = [name for name in names if not files[name]]
    return []


def _fenced_file(text: str, name: str) -> str:
    """The code block that has the name on the line above it, with that line."""
    name = re.escape(name)
    found = re.search(rf"{name}(?<![\w.-]{name})[*`:]*+\s*?\n(`{{3,}})", text)
    if not found or (end := text.find(f"\n{found[1]}", found.end())) < 0:
        return ""
    return text[text.rfind("\n", 0, found.start()) + 1 : end + 1] + found[1]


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

"""Short forms of what the user said, and of the reply to it."""

from leadline.fit.history import History
from leadline.fit.history.signs import is_question
from leadline.fit.layout import Quote
from leadline.fit.policy import Policy
from leadline.fit.recall.corpus import Corpus

_SKIPPED = " … "


def gist(history: History, index: int, policy: Policy) -> str:
    """A short turn whole. Of a long one, the sentences that are most likely to hold for good."""
    words, size = history.words(index), history.weights[index].text_size
    left = policy.gist_tokens * len(history.messages[index].text) // max(size, 1)
    if len(words) <= left:
        return words
    statements, chosen = history.signs(index).statements, set()
    ranks = [(not s.corrects, not s.rule, not s.personal, n) for n, s in enumerate(statements)]
    for *_, number in sorted(ranks):
        if len(statements[number].text) <= left:
            chosen.add(number)
            left -= len(statements[number].text)
    joints = {n: " " if not n or n - 1 in chosen else _SKIPPED for n in chosen}
    return "".join(joints[n] + statements[n].text for n in sorted(chosen)).strip()


def short_answer(history: History, corpus: Corpus, index: int, policy: Policy) -> list[Quote]:
    """The last reply before the next turn, if it is short. It says how the turn was settled."""
    following = history.orders_in(range(index + 1, corpus.stop))[:1]
    unit = history.unit_of(following[0] if following else min(index + 1, corpus.stop - 1))
    last = unit.middle - 1
    if last <= index or not unit.reply or history.is_step(unit) or history.messages[last].calls:
        return []
    text = history.messages[last].text.strip()
    short = history.weights[last].size <= policy.short_reply_tokens
    # A question back settles nothing, unless the next turn is a bare answer to it.
    settles = not is_question(text) or any(map(history.is_acknowledgement, following))
    return [corpus.said(history, last, text)] if text and short and settles else []


def correction(history: History, corpus: Corpus, index: int, policy: Policy) -> list[Quote]:
    turn = corpus.said(history, index, gist(history, index, policy))
    return [turn, *short_answer(history, corpus, index, policy)]

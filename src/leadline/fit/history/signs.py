"""Signs of what a person's words do.

Form comes first, as it holds in any language: a question mark, a length, a short reply. The words
here only sharpen that, and a language that they lack still has the rest.
"""

import re
from typing import Literal

from msgspec import Struct


def _any_of(spaced: str, unspaced: str = "") -> re.Pattern[str]:
    """Matches whole words of `spaced`, and any string of `unspaced`, in lower case."""
    words = r"\b(?:" + "|".join(word.strip() for word in spaced.split(",")) + r")\b"
    return re.compile("|".join([words, *unspaced.split()]))


_RULE = _any_of(
    r"""don.?t, do not, never, always, must, avoid, only, remember, from now on, make sure, prefer,
    allerg\w+, can.?t, cannot, no me, nunca, siempre, sempre, jamás, jamais, toujours, ne \w+ pas,
    nie, niemals, immer, keine?, nicht, ab jetzt, mai, nooit, altijd, zawsze, nigdy, alergi\w+,
    всегда, никогда, нельзя, только, аллерги\w+""",
    "不要 必须 禁止 务必 总是 过敏 ないで 必ず アレルギー 항상 절대 알레르기",
)
_NEED = re.compile(
    r"\b(?:i|we)(?:.m| am| are|.ve| have)? (?:prefer|never|always|can.?t|cannot|allergic|only"
    r"|don.t (?!know|understand|think|want to))"
)
_SELF = _any_of(
    r"""i, my, we, our, yo, mi, mis, soy, tengo, somos, je, j, mon, ma, mes, nous, ich, mein\w*,
    wir, unser\w*, io, mio, mia, sono, ho, eu, meu, minha, sou, tenho, ik, mijn, wij, jestem, mam,
    я, меня, мой, моя, мы, наш\w*""",
    "我 私 僕 저는 나는",
)
_CORRECTION = _any_of(
    r"""^\W*actually, instead(?! of \w+ing), scra(?:p|tch) (?:that|the), changed? (?:my|our) minds?,
    change of plans?, no longer, on second thoughts?, never mind, forget (?:that|the|about|what),
    switch(?:ed|ing)? (?:back )?to, cancel(?:led|ed)?, correction, i meant?, after all, stattdessen,
    doch (?:lieber|nicht), vergiss, nicht mehr, umentschieden, finalement, plutôt, à la place,
    oublie\w*, annule\w*, en (?:vez|lugar) de, mejor no, olvida\w*, cancela\w*, al final,
    cambio de planes, invece, em vez, вместо, передумал\w*, отмен\w+, забудь\w*""",
    "改成 改为 换成 算了 取消 やっぱり やめて 変更 대신 취소",
)
_WRITING = _any_of(
    r"""(?:^|(?<=[.\x2c!] )|(?<=you )|(?<=me )|(?<=please )|(?<=now ))(?:write|draft|compose),
    rewrite, translate, (?:ver)?fasse?, schreib\w*, entwurf, écri\w+,
    rédige\w*, escrib\w+, redacta\w*, scrivi\w*, escrev\w+, schrijf, napisz,
    напиши\w*, составь\w*""",
    "写 起草 書いて 作成 써줘 작성",
)
_WHOLE_CONVERSATION = _any_of(
    r"""so far, recap, (?:our|this|whole|entire) (?:conversations?|chat|discussions?|sessions?),
    we(?:.ve| have)? (?:discussed|covered|talked), bisher,
    (?:unser|diese)\w* (?:gespräch|unterhaltung)\w*,
    jusqu.(?:ici|à présent), (?:notre|cette) (?:conversation|discussion), hasta ahora,
    (?:nuestra|esta) conversación, finora, nossa conversa, наш\w* (?:разговор|бесед)\w*""",
    "我们的对话 到目前为止 これまでの 지금까지",
)
_REVISION = _any_of(
    r"""rewrite, revise, reword, shorten, lengthen, redo, (?:the|that|your) (?:draft|version),
    you wrote, umschreib\w*, überarbeit\w*, entwurf, réécri\w+, brouillon, reescrib\w+, borrador,
    riscriv\w+, bozza, reescrev\w+, rascunho, перепиши\w*, черновик\w*""",
    "改写 重写 草稿 書き直 下書き 초안",
)
_ASSENT = _any_of(
    r"""yes, yeah, yep, ok, okay, sure, fine, good, great, right, thanks, thank you, please, go, on,
    ahead, continue, proceed, carry, keep going, do it, sounds, looks, ja, bitte, weiter, mach, gut,
    danke, oui, vas.y, merci, d.accord, s[ií], sigue, adelante, vale, gracias, да, давай, дальше""",
    "好的 继续 はい 続けて 계속",
)
_SHORT_WORD_BYTES = 10
_LETTER = re.compile(r"(?m)^(?:[^\s:]{2,12} ?[:：] ?[^\n]{3,90}|[^\n.!?]{2,40}[,，：])\n\n")
_SIGN_OFF = re.compile(r"[,，]\n[^\n.!?]{2,40}(?:\n|$)")
OPTION = re.compile(r"(?m)^(?:#+ |\*\*)?(?:\w+ )?(?:\d\d?|[A-Ea-e])[.):、] ?\S.*")
"""The first line of an item in a numbered list."""
_CODE = re.compile(r"^```.*?(?:^```|\Z)", re.MULTILINE | re.DOTALL)
_SENTENCE_BREAK = re.compile(r"(?<=[.!?؟।])\s+|(?<=[。！？])|\n+")
_QUESTION_ENDS = ("?", "？", "؟", "か。", "吗", "吗。")
_DATE = re.compile(
    r"\W{0,3}(?:[Dd]ate: )?([^\n\])]{0,32}?\b(?:19|20)\d\d\b[^\n\])]{0,18})(?:[\])]|\n)"
)
_TIME_OF_DAY = re.compile(r"[ T,]*\b(?:at )?\d\d?:\d\d(?::\d\d)? ?(?:[ap]m)?(?: on)?[ ,]*", re.I)
_PIN = re.compile(r"\[pin\](.*?)(?:\[/pin\]|\Z)", re.IGNORECASE | re.DOTALL)
_READ_CHARACTERS = 4000
"""Of a longer turn, which holds pasted text, only the two ends are the person's own."""


class Statement(Struct, frozen=True, gc=False):
    text: str
    rule: bool
    """It lays down a rule or a need."""
    personal: bool
    corrects: bool
    """It takes back something said before."""


class Signs(Struct, frozen=True, gc=False):
    statements: tuple[Statement, ...]
    """The sentences that do more than ask, outside code."""
    asks: bool
    wants_writing: bool

    @property
    def corrects(self) -> bool:
        return any(statement.corrects for statement in self.statements)


def signs_of(words: str) -> Signs:
    if len(words) > _READ_CHARACTERS:
        first, last = words[: _READ_CHARACTERS // 8], words[-_READ_CHARACTERS // 8 :]
        words = "\n".join([*sentences(first)[:-1], *sentences(last)[1:]])
    prose = _CODE.sub("", words) if "```" in words else words
    statements, asks = [], False
    for text in sentences(prose):
        lower = text.lower()
        corrects = bool(_CORRECTION.search(lower))
        asks |= is_question(text)
        rule, personal = bool(_RULE.search(lower)), bool(_SELF.search(lower))
        # People state a need on the way to a question: "I don't drive, so how do we get there?"
        if corrects or not is_question(text) or (rule and personal and _NEED.search(lower)):
            statements.append(Statement(text, rule, personal, corrects))
    return Signs(tuple(statements), asks, wants_writing=bool(_WRITING.search(prose.lower())))


def form_of(reply: str) -> Literal["draft", "options", ""]:
    """Whether a reply is laid out as a letter, as code or as a numbered list."""
    start = reply[:_READ_CHARACTERS]
    if "```" in start or _LETTER.search(start, 0, 200) or _SIGN_OFF.search(reply[-200:]):
        return "draft"
    return "options" if len(OPTION.findall(start)) > 1 else ""


def sentences(text: str) -> list[str]:
    return list(filter(None, map(str.strip, _SENTENCE_BREAK.split(text))))


def is_acknowledgement(text: str) -> bool:
    """Whether a turn holds no task of its own: one short word, or words such as "yes, go on"."""
    words = re.findall(r"\w+", _ASSENT.sub("", text.lower()))
    return not words or (
        len(text.split()) == 1 and len(text.encode(errors="replace")) <= _SHORT_WORD_BYTES
    )


def is_question(sentence: str) -> bool:
    return sentence.endswith(_QUESTION_ENDS)


def asks_about_everything(question: str) -> bool:
    return bool(_WHOLE_CONVERSATION.search(question.lower()))


def asks_for_revision(question: str) -> bool:
    return bool(_REVISION.search(question.lower()))


def dates_in(text: str) -> tuple[str, str]:
    """The date that a message begins with, and the last that a later line of a short one does."""
    later = text.rfind("\n(") + 1 if len(text) < _READ_CHARACTERS else 0
    return _date_at(text, 0), _date_at(text, later) if later else ""


def _date_at(text: str, start: int) -> str:
    """In brackets, or on a line of its own."""
    may_be = text.startswith(("(", "[", "Date", "19", "20"), start)
    found = _DATE.match(text[start : start + 80]) if may_be else None
    return _TIME_OF_DAY.sub(" ", found[1]).strip() if found else ""


def pinned_in(words: str) -> list[str]:
    """The texts between `[pin]` and `[/pin]`, or the message's end."""
    return list(filter(None, map(str.strip, _PIN.findall(words))))

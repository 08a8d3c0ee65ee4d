"""Who speaks in a user message: a person, a client with a note, or a tool with its output."""

import re
from collections.abc import Sequence

from msgspec import Struct

from leadline.conversation import Message
from leadline.fit.history.actions import Action
from leadline.fit.history.written import written_action
from leadline.fit.lines import without_last_note

_OPENING_TAG = re.compile(r"<([A-Za-z][\w-]*)[^<>\n]{0,200}>")
_CLOSING_TAG = re.compile(r"</[\w-]+>")
_PERSONS_TAG = re.compile(r"<(\w*(?:feedback|answer|user|task|human|query|request|prompt)\w*)>")
_CLIENTS_TAG = re.compile(r"(?!.*(?:hook|instructions|reminder|context))")
_NOTE_TAG = re.compile(r"\s*<(\w+[_-][\w-]+)[^<>\n]{0,200}>")
_OUTPUT_LABEL = re.compile(
    r"(?i)[^\n]{0,300}?\b(?:observation|output|results?|response|stdout|exit code|returncode)\b"
    r"[^\n.?!]{0,60}?(?::|\])[ \t]*(?:\n|$)"
    r"|\W{0,3}(?:observation|(?:tool|execution)[ _]\w+|exit code)\W?:"
)
_RULE_FILE = re.compile(r"\b(?:AGENTS|CLAUDE|GEMINI|QWEN|SKILL)\.md\b|\.\w+rules\b")
_EDGE = 400
"""Wrappers are looked for in this many characters at each end."""
_FEW_LINES = 3
_LOOK_BACK = 6


class Look(Struct, frozen=True, gc=False):
    """What a message shows by itself."""

    enclosed: bool
    """All of it is in tags, in a code fence or in braces."""
    labelled: bool
    """Its first line calls it output."""
    tagged: bool
    footer: int | None
    """Stands for its last line, if it has several lines and asks nothing."""
    spoken: str
    """What a person says inside a wrapper, as in `<feedback>`."""
    names_rules: bool


def look_of(text: str) -> Look:
    start, end = text[:_EDGE].lstrip(), text[-_EDGE:].rstrip()
    in_tags = bool(_OPENING_TAG.match(start) and _CLOSING_TAG.match(end, max(end.rfind("<"), 0)))
    several = text.count("\n", 0, 10 * _EDGE) > _FEW_LINES and not end.endswith(("?", "？"))
    return Look(
        enclosed=in_tags or (start[:1], end[-1:]) == ("{", "}") or start[:3] == end[-3:] == "```",
        labelled=bool(_OUTPUT_LABEL.match(start)),
        tagged=bool(_CLOSING_TAG.search(start) or _CLOSING_TAG.search(end)),
        footer=hash(end.rpartition("\n")[2]) if several else None,
        spoken=_spoken(text),
        names_rules=in_tags and bool(_RULE_FILE.search(text, 0, 3 * _EDGE)),
    )


def _spoken(text: str) -> str:
    found = _PERSONS_TAG.search(text, 0, _EDGE // 2)
    if not found or not _CLIENTS_TAG.match(found[1]):
        return ""
    stop = text.find(f"</{found[1]}>", found.end())
    return text[found.end() : stop].strip() if stop > 0 else ""


def without_folded(message: Message) -> str:
    text = message.text
    for note in message.folded:
        text = text.replace(note, "")
    return text


def own_words(message: Message) -> str:
    """What the person wrote, without the notes that a client or Leadline put around it."""
    text = without_folded(message)
    if spoken := _spoken(text):
        rest = text[text.find(spoken) + len(spoken) :].partition(">")[2]
        if not without_last_note(f".{rest}")[1:].strip():
            return spoken
    bare = without_last_note(text)
    while (tag := _NOTE_TAG.match(bare)) and (stop := bare.find(f"</{tag[1]}>")) > 0:
        if _CLIENTS_TAG.match(tag[1]):
            break
        bare = bare[stop + len(tag[1]) + 3 :]
    return bare.strip() or text.strip()


class Listener:
    """Tells output from orders among the user messages that follow written actions, in order.

    In doubt a message is an order: keeping one too many costs little.
    """

    def __init__(self) -> None:
        self.working = False
        """Whether the last reply's action was answered with output."""
        self._footer: int | None = None
        self._streak = 0

    def is_output(self, asked: Action | None, look: Look) -> bool:
        """`asked` is the action that the reply before the message ended in, if any."""
        self._streak = self._streak + 1 if asked else 0
        repeats = look.footer is not None and look.footer == self._footer
        self._footer = look.footer if asked else None
        is_call = asked is not None and asked.tool not in ("bash", "run")
        self.working = asked is not None and (
            look.enclosed
            or look.labelled
            or repeats
            or (self.working and look.tagged)
            or (is_call and self._streak > 1 and look.footer is not None)
        )
        return self.working


def is_tool_output(messages: Sequence[Message], index: int) -> bool:
    """Whether a message is a tool's result, in whichever role it came."""
    if messages[index].role != "user":
        return messages[index].role == "tool"
    listener = Listener()
    for at in range(max(1, index - _LOOK_BACK), index + 1):
        if messages[at].role == "user":
            before = messages[at - 1]
            asked = written_action(before.text) if before.role == "assistant" else None
            listener.is_output(asked, look_of(messages[at].text))
    return listener.working

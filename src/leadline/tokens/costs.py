"""What a chat template adds to the text that it is given."""

from json.encoder import encode_basestring

from msgspec import Struct

from leadline.tokens.spelling import Style

ATTACHMENT_TOKENS = 1024
"""What an image or other attachment is taken to cost, until the server has shown its cost."""


class Slot(Struct, frozen=True):
    """A place where a template puts text. It costs the tokens of `fill(text)`, plus `extra`."""

    extra: int = 0
    before: str = ""
    after: str = ""
    """The template's own characters on each side, which may merge with the text's ends."""
    trims: bool = False
    quotes: bool = False
    """The text is escaped as in a JSON string."""

    def fill(self, text: str) -> str:
        if self.trims:
            text = text.strip()
        if self.quotes:
            text = encode_basestring(text)[1:-1]
        return self.before + text + self.after


class Step(Struct, frozen=True):
    """An assistant message that calls tools. In these costs, None is text that isn't rendered."""

    extra: int = 5
    text: Slot | None = Slot()
    thinking: Slot | None = None


class Call(Struct, frozen=True):
    extra: int = 16
    names: tuple[Slot, ...] = (Slot(),)
    ids: tuple[Slot, ...] = ()
    """Each place where the tool's name or the call's id stands, in the call and its result."""
    arguments: Slot | None = Slot()
    style: Style = "written"
    tags: tuple[str, str] | None = None


class Costs(Struct, frozen=True, kw_only=True):
    """The defaults suit a plain ChatML template."""

    guessed: bool = False
    bos: int = 1
    frame: int = 4
    frame_with_system: int = 4
    think_on: int = 0
    think_off: int = 0
    system: Slot | None = Slot(5)
    user: Slot = Slot(5)
    reply: Slot = Slot(5)
    reply_thinking: Slot | None = None
    strips_think_tags: bool = False
    """A past reply's text loses everything up to its `</think>`."""
    result: Slot | None = Slot(5)
    call: Call = Call()
    later_call: Call = Call()
    """Each call after the first of the same message."""
    past_step: Step = Step()
    loop_step: Step = Step(thinking=Slot())
    """A step that comes after the last user message."""


def cautious_costs(bos: int) -> Costs:
    """For a template that can't be seen: the dearest habits of the known ones."""
    step = Step(12, Slot(), Slot(6))
    call = Call(24, names=(Slot(), Slot()), ids=(Slot(), Slot()), style="spaced")
    return Costs(
        guessed=True,
        bos=bos,
        frame=80,
        frame_with_system=80,
        system=Slot(8),
        user=Slot(6),
        reply=Slot(8),
        reply_thinking=Slot(6),
        result=Slot(12, quotes=True),
        call=call,
        later_call=call,
        past_step=step,
        loop_step=step,
    )

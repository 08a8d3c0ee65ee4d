"""Puts streamed tool calls together from their fragments, however a server labels those."""

from dataclasses import dataclass, field
from secrets import token_hex
from typing import ClassVar

import msgspec
from msgspec import Struct

from leadline.conversation import Json, ToolCall


class _Function(Struct):
    needed: ClassVar = ("name", "arguments")
    name: str | None = None
    arguments: str | Json | None = None


class Fragment(Struct):
    needed: ClassVar = ("function",)
    index: int | None = None
    id: str | None = None
    function: _Function | None = None


@dataclass
class _Draft:
    id: str
    name: str = ""
    arguments: list[str] = field(default_factory=list)

    @property
    def is_complete(self) -> bool:
        if not self.arguments or not self.arguments[-1].rstrip().endswith("}"):
            return False
        try:
            msgspec.json.decode("".join(self.arguments), type=msgspec.Raw)
        except (msgspec.DecodeError, RecursionError):
            return False
        return True


class Calls:
    """Servers may leave out the index or the id, give every call the same one, repeat the name
    in each fragment, or send a whole call once more at the end."""

    def __init__(self) -> None:
        self._drafts: list[_Draft] = []
        self._by_index: dict[int | None, _Draft] = {}
        self._by_id: dict[str, _Draft] = {}

    def add(self, fragment: Fragment, *, whole: bool) -> None:
        """A `whole` fragment comes from a reply that isn't streamed, and is a call of its own."""
        function, call_id = fragment.function or _Function(), fragment.id or ""
        name, text = function.name or "", function.arguments or ""
        if not isinstance(text, str):
            text = msgspec.json.encode(text).decode()
        draft = None if whole else self._latest(fragment)
        if draft and name and draft.name:
            same_id = bool(call_id) and call_id == draft.id
            if (
                same_id
                and (name, text) == (draft.name, "".join(draft.arguments))
                and draft.is_complete
            ):
                return
            if _begins_another(draft, fragment, name, text):
                draft = None
        if draft is None:
            self._drafts.append(draft := _Draft(call_id))
        draft.id = draft.id or call_id
        if name != draft.name:  # A name, too, may come in pieces.
            draft.name += name
        if text:
            draft.arguments.append(text)
        self._by_index[fragment.index] = self._by_index[None] = self._by_id[draft.id] = draft

    def finished(self) -> tuple[ToolCall, ...]:
        """The calls, each with an id of its own."""
        calls: dict[str, ToolCall] = {}
        for draft in self._drafts:
            call_id = draft.id if draft.id and draft.id not in calls else f"call_{token_hex(4)}"
            calls[call_id] = ToolCall(draft.name, "".join(draft.arguments), call_id)
        return tuple(calls.values())

    def _latest(self, fragment: Fragment) -> _Draft | None:
        """The call that the fragment would go on with."""
        indexed = self._by_index.get(fragment.index)
        if fragment.id and indexed and indexed.id != fragment.id:
            return self._by_id.get(fragment.id, indexed)
        return indexed


def _begins_another(draft: _Draft, fragment: Fragment, name: str, text: str) -> bool:
    """Whether a fragment with a name is a new call, where `draft` has a name already."""
    if fragment.id and draft.id and fragment.id != draft.id:
        return True
    if name != draft.name:
        return bool(draft.arguments) or fragment.index is None
    labelled = bool(fragment.id) or fragment.index is not None
    return draft.is_complete and (text.lstrip().startswith("{") or not labelled)

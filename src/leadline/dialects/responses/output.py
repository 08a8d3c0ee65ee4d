"""A response's output items, and the events that build them up in a stream."""

from typing import Literal

from leadline.conversation import Finish, Json

Prose = Literal["reasoning", "message"]

_ID_PREFIXES = {
    "reasoning": "rs",
    "message": "msg",
    "function_call": "fc",
    "custom_tool_call": "ctc",
    "tool_search_call": "tsc",
}
# Thinking goes out as a summary, the one form that every client shows and sends back.
_PART_EVENTS = {"reasoning": "reasoning_summary_part", "message": "content_part"}
_TEXT_EVENTS = {"reasoning": "reasoning_summary_text", "message": "output_text"}
_CALL_EVENTS = {
    "function_call": ("function_call_arguments", "arguments"),
    "custom_tool_call": ("custom_tool_call_input", "input"),
}


class Output:
    def __init__(self, request_id: str) -> None:
        self.items: list[Json] = []
        """The finished items."""
        self._request_id = request_id
        self._events: list[tuple[str, Json]] = []
        self._open: Prose | None = None
        self._texts: list[str] = []

    def write(self, kind: Prose, text: str) -> None:
        if not text:
            return
        if self._open != kind:
            self.end()
            self._open = kind
            self._add(_prose_item(kind, []))
            self._prose_event(kind, f"{_PART_EVENTS[kind]}.added", part=_part(kind, ""))
        self._texts.append(text)
        self._prose_event(kind, f"{_TEXT_EVENTS[kind]}.delta", delta=text, logprobs=[])

    def call(self, item: Json) -> None:
        self.end()
        if item["type"] in _CALL_EVENTS:
            name, field = _CALL_EVENTS[item["type"]]
            self._add(item | {field: ""})
            self._event(f"{name}.delta", item_id=self._id(item["type"]), delta=item[field])
            self._event(f"{name}.done", item_id=self._id(item["type"]), **{field: item[field]})
        else:
            self._add(item)
        self._finish(item, "completed")

    def end(self, finish: Finish | None = None) -> None:
        """Finish the item that is being written, if there is one."""
        if kind := self._open:
            part = _part(kind, "".join(self._texts))
            self._open, self._texts = None, []
            self._prose_event(kind, f"{_TEXT_EVENTS[kind]}.done", text=part["text"], logprobs=[])
            self._prose_event(kind, f"{_PART_EVENTS[kind]}.done", part=part)
            self._finish(
                _prose_item(kind, [part]), "incomplete" if finish == "length" else "completed"
            )

    def drain(self) -> list[tuple[str, Json]]:
        """The events since the last call, each named without its `response.`."""
        events, self._events = self._events, []
        return events

    def _add(self, item: Json) -> None:
        begun = {"id": self._id(item["type"])} | item | {"status": "in_progress"}
        self._event("output_item.added", item=begun)

    def _finish(self, item: Json, status: str) -> None:
        done = {"id": self._id(item["type"])} | item | {"status": status}
        self._event("output_item.done", item=done)
        self.items.append(done)

    def _prose_event(self, kind: Prose, name: str, /, **fields: object) -> None:
        index = "summary_index" if kind == "reasoning" else "content_index"
        self._event(name, item_id=self._id(kind), **{index: 0}, **fields)

    def _event(self, name: str, /, **fields: object) -> None:
        self._events.append((name, {"output_index": len(self.items), **fields}))

    def _id(self, kind: str) -> str:
        return f"{_ID_PREFIXES[kind]}_{self._request_id}_{len(self.items)}"


def _prose_item(kind: Prose, parts: list[Json]) -> Json:
    if kind == "reasoning":
        return {"type": kind, "summary": parts}
    return {"type": kind, "role": "assistant", "content": parts}


def _part(kind: Prose, text: str) -> Json:
    if kind == "reasoning":
        return {"type": "summary_text", "text": text}
    return {"type": "output_text", "text": text, "annotations": [], "logprobs": []}

"""The current text of each file, worked out from the calls that read and changed it."""

import itertools
import posixpath
import re
from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from leadline.fit.history.effects import Effect
from leadline.fit.history.history import History
from leadline.fit.history.notes import Event
from leadline.fit.history.shell import ANY_FILE
from leadline.fit.lines import NUMBERED, unwrapped

_ID = re.compile(r"\w+=")
_MOST_UNKNOWN_CHANGES = 3
"""After more changes that can't be worked out, text from before them is of no use."""
_MOST_CHANGE_CHARACTERS = 500
_MOST_VIEWS, _EDITS_KEPT = 12, 4
_TELLING_CHARACTERS = 8
"""A shorter line, such as a closing bracket, doesn't tell one place in a file from another."""


class View(Struct, frozen=True):
    """A stretch of a file, with every known edit applied."""

    index: int
    """The message that it came from."""
    text: str
    first_line: int
    """Its first line's number in the file, or 0 if that isn't known."""
    changes: tuple[str, ...] = ()
    """Later calls that may have changed it, whose result can't be worked out."""


class File(Struct):
    path: str
    views: list[View] = []
    touched: int = 0
    """The last reply whose call was about it."""
    changed: int | None = None
    """The last reply whose call altered it."""
    read: bool = False
    visits: int = 0
    edits: tuple[str, ...] = ()
    """The new text of the last few edits, oldest first."""

    @property
    def is_named(self) -> bool:
        """Whether it has a path or an address, and is not an id or a stand-in for any file."""
        return self.path != ANY_FILE and not _ID.match(self.path)


class Files:
    """What the calls so far have shown of their subjects."""

    def __init__(self) -> None:
        self._known: dict[str, File] = {}
        self._by_name: dict[str, list[File]] = {}
        self._removed: dict[str, int] = {}
        """Each line that an edit took out, and the reply that did."""

    def after(self, history: History, events: Iterable[Event]) -> "Files":
        """What is known once these calls have been made too."""
        files, copies = Files(), {file.path: replace(file) for file in self.newest_first()}
        files._known = {path: copies[file.path] for path, file in self._known.items()}
        files._by_name = {n: [copies[f.path] for f in same] for n, same in self._by_name.items()}
        files._removed = dict(self._removed)
        for event in events:
            if event.result is not None:
                files._apply(history, event, event.result)
        return files

    def file(self, path: str) -> File:
        """One file may be named by its whole path in one call, and by its end in another."""
        if known := self._known.get(path):
            return known
        same = [f for f in self._by_name.get(posixpath.basename(path), ()) if _is_one(f.path, path)]
        return same[0] if len(same) == 1 else File(path)

    def _note(self, path: str) -> File:
        file = self._known[path] = self.file(path)
        namesakes = self._by_name.setdefault(posixpath.basename(path), [])
        if not any(file is other for other in namesakes):
            namesakes.append(file)
        return file

    def newest_first(self) -> list[File]:
        files = [file for namesakes in self._by_name.values() for file in namesakes]
        return sorted(files, key=lambda file: -file.touched)

    def changed_after(self, event: Event) -> bool:
        """Whether a later call altered something that this one was about."""
        return any((self.file(e.subject).changed or 0) > event.reply for e in event.action.effects)

    def is_outdated(self, text: str, index: int) -> bool:
        """Whether text from a message holds a line that a later edit took out."""
        return any(at > index and line in text for line, at in self._removed.items())

    def _apply(self, history: History, event: Event, result: int) -> None:
        failed = history.failed(event)
        # A command that ends badly may still have made its changes.
        is_command = event.action.purpose == "command"
        for effect in event.action.effects:
            if effect.subject == ANY_FILE:
                for file in self._known.values():
                    file.views = [] if file.changed is not None else file.views
                continue
            file = self._note(effect.subject)
            file.touched, file.visits = event.reply, file.visits + 1
            if effect.kind == "read" and not failed and result not in history.repeats:
                file.read = True
                _add_view(file, _view(result, history.messages[result].text, effect), effect.whole)
            elif effect.alters and (is_command or not failed):
                file.changed = event.reply
                self._alter(history, file, effect, event)

    def _alter(self, history: History, file: File, effect: Effect, event: Event) -> None:
        if effect.kind == "edit":
            self._removed |= {
                line: event.reply
                for line in effect.removed()
                if _tells(line) and line not in effect.new
            }
            _edit(file, effect, event.reply)
            return
        if effect.kind == "write":
            file.views = [View(event.reply, effect.new, 1)]
        elif effect.kind == "change" and (call := self._spelled(history, event)):
            views = [view for view in file.views if len(view.changes) < _MOST_UNKNOWN_CHANGES]
            file.views = [replace(view, changes=(*view.changes, call)) for view in views]
        else:
            file.views = []

    def _spelled(self, history: History, event: Event) -> str:
        """A call in full, if it is short enough to show and tells what it changed by itself."""
        message, action = history.messages[event.reply], event.action
        if len(action.effects) > 1 or len(message.calls) > 1:
            return ""
        call = message.calls[0].arguments if message.calls else message.text[action.start :]
        if len(call) > _MOST_CHANGE_CHARACTERS:
            return ""
        return f"{action.tool} {call}" if message.calls else call.strip()


def _is_one(a: str, b: str) -> bool:
    """Whether a relative path is the end of an absolute one, or the two differ only by `./`."""
    short, long = sorted((posixpath.normpath(a), posixpath.normpath(b)), key=len)
    return short == long or (long.startswith("/") and long.endswith(f"/{short}"))


def _view(index: int, result: str, effect: Effect) -> View:
    lines = unwrapped(result).split("\n")
    numbered = [(found, line) for line in lines if (found := NUMBERED.match(line))]
    if len(numbered) * 2 <= len(lines) or not _ascend([int(found[1]) for found, _ in numbered]):
        return View(index, "\n".join(lines), effect.first_line)
    first, last = int(numbered[0][0][1]), int(numbered[-1][0][1])
    text = "\n".join(line[found.end() :] for found, line in numbered)
    return View(index, text, first if last - first == len(numbered) - 1 else 0)


def _ascend(numbers: list[int]) -> bool:
    steps = [b - a for a, b in itertools.pairwise(numbers)]
    return steps.count(1) * 2 >= len(steps)


def _add_view(file: File, new: View, whole: bool) -> None:
    """A new view takes the place of all that it covers."""
    if whole:
        file.views = []
    older = [part for view in file.views[-_MOST_VIEWS:] for part in _outside(view, new)]
    file.views = [*older, new]


def _outside(view: View, new: View) -> list[View]:
    if view.changes:
        return []
    if not (view.first_line and new.first_line):
        return [] if view.text in new.text else [view]
    lines = view.text.split("\n")
    start = new.first_line - view.first_line
    stop = max(0, start + new.text.count("\n") + 1)
    before = replace(view, text="\n".join(lines[: max(0, start)]))
    after = replace(view, text="\n".join(lines[stop:]), first_line=view.first_line + stop)
    return [part for part in (before, after) if part.text.strip()]


def _edit(file: File, effect: Effect, reply: int) -> None:
    old, new = effect.old, effect.new
    growth = new.count("\n") - old.count("\n")
    holders = [view for view in file.views if old in view.text]
    places = [
        view.first_line + view.text.count("\n", 0, view.text.find(old))
        for view in holders
        if view.first_line
    ]
    removed, views = set(filter(_tells, effect.removed())), []
    for view in file.views:
        if view in holders:
            views.append(replace(view, text=view.text.replace(old, new)))
        elif not any(line in view.text for line in removed):
            first = view.first_line
            if first and growth:  # Lines below the edit have moved.
                first = 0 if not places else first + growth * (first > places[0])
            views.append(replace(view, first_line=first))
    file.views = views if holders or not new.strip() else [*views, View(reply, new, 0)]
    file.edits = (*file.edits[1 - _EDITS_KEPT :], new)


def _tells(line: str) -> bool:
    return len(line) >= _TELLING_CHARACTERS

"""The files that a shell command reads and changes, as far as its own text tells."""

import itertools
import posixpath
import re
from collections.abc import Iterator

from leadline.fit.history.effects import Effect, patch_effects
from leadline.fit.lines import clipped

ANY_FILE = "*"
"""The subject of a command that may change any file."""

_HERE_DOCUMENT = re.compile(r"(?<!<)<<-?\s*['\"]?(\w+)['\"]?([^\n]*)\n")
_TOKEN = re.compile(
    r"""&&|\|\||\d?>>?&?|[;|\n]|(?:'[^']*+'|"(?:\\.|[^"\\])*+"|\\.|[^\s;|&>])++""", re.S
)
PATH = re.compile(r"[\w~./@+-]*[\w-]\.[A-Za-z]\w*|[\w~.@+-]*/[\w./@+-]*\w|\.\w+|[A-Z]\w*file")
_QUOTED_PATH = re.compile(r"""['"]([\w./-]+\.[A-Za-z]\w{0,4})['"]""")
_SCRIPT_WRITES = re.compile(r"""\bopen\([^()\n]*['"][wa]\+?['"]|write_text\(|writeFileSync\(""")
_FIRST_LINE = re.compile(r"(\d+),[\d$]+p")
_BODY = "\0"
"""Stands where the text of a here document was."""
_VIEWERS = frozenset({"cat", "nl", "head", "tail", "sed", "less", "more", "bat"})
_SEARCHERS = frozenset({"grep", "rg", "awk", "wc", "diff"})
_REPLACERS = frozenset({"rm", "mv", "cp", "touch", "truncate"})
_GIT_REWRITES = frozenset({"checkout", "restore", "stash", "reset", "revert", "pull", "merge"})
_HEADLINE_CHARACTERS = 160
_LONGEST_PATH = 300


def headline(command: str) -> str:
    """The command on one line, without the text of its here documents."""
    return clipped(_split_documents(command)[0].replace(_BODY, "…"), _HEADLINE_CHARACTERS)


def command_effects(command: str) -> tuple[Effect, ...]:
    if patched := patch_effects(command.partition(" ")[2]):
        return tuple(patched)
    text, bodies = _split_documents(command)
    effects: list[Effect] = []
    folder, printing = "", 0
    for pipeline in _pipelines(text):
        if pipeline[0][0] == "cd":
            folder = posixpath.join(folder, pipeline[0][-1].strip("'\""))
            continue
        body = bodies.pop(0) if bodies and any(_BODY in words for words in pipeline) else None
        found = list(_of_pipeline(pipeline, body))
        printing += not any(effect.alters for effect in found)
        effects += [_within(folder, effect) for effect in found]
    if _SCRIPT_WRITES.search(command):  # A script that writes may change any file that it names.
        named = dict.fromkeys(_QUOTED_PATH.findall(command))
        effects += [_within(folder, Effect("change", path)) for path in named]
    if "git stash pop" in text and text.count("git stash") > 1:  # It put back what it took.
        effects = [effect for effect in effects if effect.subject != ANY_FILE]
    if printing > 1:  # The output is no one file's text.
        return tuple(Effect("search", e.subject) if e.kind == "read" else e for e in effects)
    return tuple(effects)


def _split_documents(command: str) -> tuple[str, list[str]]:
    kept, bodies, at = [], [], 0
    while found := _HERE_DOCUMENT.search(command, at):
        end = f"{command}\n".find(f"\n{found[1]}\n", found.end() - 1)
        end = len(command) if end < 0 else end
        kept.append(f"{command[at : found.start()]} {_BODY} {found[2]}")
        bodies.append(command[found.end() : end])
        at = end + 1 + len(found[1])
    return "".join([*kept, command[at:]]), bodies


def _pipelines(text: str) -> Iterator[list[list[str]]]:
    """Each pipeline, as its commands' words."""
    pipeline: list[list[str]] = [[]]
    for token in [*_TOKEN.findall(text), ";"]:
        if token in ("&&", "||", ";", "\n"):
            if all(pipeline):
                yield pipeline
            pipeline = [[]]
        elif token == "|":
            pipeline.append([])
        else:
            pipeline[-1].append(token)


def _of_pipeline(pipeline: list[list[str]], body: str | None) -> Iterator[Effect]:
    if body is not None and pipeline[0][0] != "cat":
        yield from patch_effects(body)
    for words in pipeline:
        program, paths = words[0], _paths(words[1:])
        sent = [(sign, path) for sign, path in itertools.pairwise(words) if ">" in sign[:2]]
        targets = [(sign, path) for sign, word in sent for path in _paths([word])]
        if program == "tee":
            targets = [(">>" if "-a" in words else ">", path) for path in paths]
        for sign, path in targets:
            if sign == ">" and body is not None and program in ("cat", "tee"):
                yield Effect("write", path, new=body, whole=True)
            else:
                yield Effect("change" if sign.endswith(">>") else "replace", path)
        paths = [path for path in paths if path not in {target for _, target in targets}]
        if program in ("sed", "perl") and any(re.match(r"-\w?i|--in-place", w) for w in words):
            yield from (Effect("change", path) for path in _paths(words[3:]) or paths[-1:])
        elif program in _REPLACERS:
            yield from (Effect("replace", p) for p in (paths[-1:] if program == "cp" else paths))
        elif program == "git" and _GIT_REWRITES.intersection(words[1:2]) and "-b" not in words:
            yield from (Effect("replace", path) for path in paths or [ANY_FILE])
        elif program in _VIEWERS and len(paths) == 1 and not targets:
            yield _viewing(paths[0], pipeline)
        elif program in _VIEWERS or program in _SEARCHERS:
            yield from (Effect("search", path) for path in paths[-1:])


def _viewing(path: str, pipeline: list[list[str]]) -> Effect:
    if any(words[0] not in _VIEWERS for words in pipeline):
        return Effect("search", path)
    ranged = _FIRST_LINE.search(" ".join(pipeline[-1]))
    whole = len(pipeline) == 1 and pipeline[0][0] in ("cat", "nl")
    known = whole or pipeline[-1][0] == "head"
    return Effect("read", path, whole=whole, first_line=int(ranged[1]) if ranged else int(known))


def _paths(words: list[str]) -> list[str]:
    bare = (word.strip("'\"") for word in words if len(word) < _LONGEST_PATH)
    return [w for w in bare if PATH.fullmatch(w) and not w.startswith(("-", "/dev/", "s/"))]


def _within(folder: str, effect: Effect) -> Effect:
    if not folder or effect.subject == ANY_FILE:
        return effect
    path = posixpath.normpath(posixpath.join(folder, effect.subject))
    return Effect(effect.kind, path, effect.old, effect.new, effect.whole, effect.first_line)

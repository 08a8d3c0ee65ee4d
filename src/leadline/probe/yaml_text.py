"""YAML read as its writer meant it: `no`, `007`, `12:30` and dates stay text."""

import re
from typing import Any, ClassVar

import yaml

MAX_VALUES = 2_000_000
"""With every alias written out."""

_TEXT_FIELDS = {"id", "prompt", "system", "content", "contains", "excludes", "equals", "pattern"}
_OWN_FIELDS = {"arguments", "schema", "tools", "world", "answer", "input"}
"""Inside these, names are the user's own."""
_TAG = "tag:yaml.org,2002:"
_SCALARS = {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"-?(?:0|[1-9]\d{0,99})",
    "float": r"-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][-+]?\d{1,2})?",
    "merge": "<<",
}
_CAUSES = {
    "'\\t'": "it holds a tab, and YAML is indented with spaces only",
    "'`'": "a Markdown fence must open the file, and a text that starts with ` needs quotes",
    "mapping values are not": "a text with `: ` needs quotes, or the line is badly indented",
    "expected <block end>": "the line is badly indented, or a quote in it ends too early",
    "could not find expected ':'": "the line before has no colon, or a long text needs `|`",
    "unknown escape character": "a backslash in double quotes must be doubled",
    "unexpected end of stream": "a quote is never closed",
}
"""By a part of the parser's own message."""


class _Loader(yaml.SafeLoader):
    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {  # type: ignore[misc]
        None: [(_TAG + tag, re.compile(rf"(?:{form})\Z")) for tag, form in _SCALARS.items()]
    }


def parse_yaml(text: str) -> list[Any]:
    """Each document's value. Raises ValueError, with the line."""
    try:
        loader, documents = _Loader(text), []
        while loader.check_node():
            node = loader.get_node()
            assert node
            if _prepare(node, {}, inside=False) > MAX_VALUES:
                raise ValueError(f"its aliases come to more than {MAX_VALUES:,} values")
            documents.append(loader.construct_document(node))
    except yaml.MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        problem = error.problem or ""
        cause = next((cause for sign, cause in _CAUSES.items() if sign in problem), problem)
        number = error.problem_mark.line if error.problem_mark else 0
        if "\u00a0" in "".join(text.split("\n")[max(number - 1, 0) : number + 1]):
            cause = "it or the line before holds a no-break space, where YAML needs a plain one"
        raise ValueError(f"{line}{cause}") from None
    except yaml.YAMLError as error:
        raise ValueError(str(error).partition("\n")[0]) from None
    return [document for document in documents if document is not None]


def _prepare(node: yaml.Node, sizes: dict[int, int], inside: bool) -> int:
    """Refuse repeated keys, keep text fields as typed, and count the values."""
    if id(node) in sizes:
        return sizes[id(node)]
    sizes[id(node)] = MAX_VALUES + 1  # What an alias to one of its own parents finds.
    size, line = 1, node.start_mark.line + 1
    if node.tag.removeprefix(_TAG) not in (*_SCALARS, "str", "seq", "map"):
        raise ValueError(f"line {line}: the tag {node.tag} can't be used")
    if isinstance(node, yaml.ScalarNode):
        size += len(node.value) // 50
        form = _SCALARS.get(node.tag.removeprefix(_TAG))
        if form and not re.fullmatch(form, node.value):
            raise ValueError(f"line {line}: {node.value[:40]!r} doesn't suit its tag")
    elif isinstance(node, yaml.SequenceNode):
        size += sum(_prepare(item, sizes, inside) for item in node.value)
    else:
        seen = set()
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode) or key.value in seen:
                raise ValueError(f"line {key.start_mark.line + 1}: this key is repeated or no name")
            seen.add(key.value)
            if key.value != "<<":
                key.tag = _TAG + "str"
            if key.value.lower() in _TEXT_FIELDS and not inside:
                _keep_as_text(value)
            size += _prepare(value, sizes, inside or key.value.lower() in _OWN_FIELDS)
    sizes[id(node)] = size
    return size


def _keep_as_text(node: yaml.Node) -> None:
    for item in node.value if isinstance(node, yaml.SequenceNode) else [node]:
        if isinstance(item, yaml.ScalarNode) and item.value:
            item.tag = _TAG + "str"

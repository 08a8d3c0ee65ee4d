"""The files that a shell command writes, as far as its text tells."""

import re

_HERE_DOCUMENT = re.compile(r"(<<-?\s*['\"]?(\w+)['\"]?[^\n]*)\n.*?\n\2(?=\n|$)", re.DOTALL)
_QUOTED = re.compile(r"'[^']*'|\"(?:\\.|[^\"\\])*\"", re.DOTALL)
_FILE = r"([\w./-]*\w\.[A-Za-z]\w*)"
_WRITE = re.compile(rf"(?:>\s*|\bsed +-i\b[^\n;&|]* ){_FILE}")


def written_files(command: str) -> list[str]:
    """The targets of redirections and of `sed -i`. What a script writes is not found."""
    return _WRITE.findall(_QUOTED.sub("''", _HERE_DOCUMENT.sub(r"\1", command)))

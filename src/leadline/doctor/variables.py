"""Ollama's environment variables, and those that look like them but do nothing."""

import re
import shlex
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from difflib import get_close_matches
from pathlib import Path

from yarl import URL

from leadline.doctor.findings import Finding, Outcome, Passed, Unchecked
from leadline.doctor.host import own_settings
from leadline.doctor.subject import whole_number

PROGRAM = "ollama"
UNIT_FOLDERS = ("/usr/lib/systemd/system", "/etc/systemd/system", "~/.config/systemd/user")
"""A later one overrides an earlier."""

_PREFIX = "OLLAMA_"
_NUMBERS = "CONTEXT_LENGTH GPU_OVERHEAD MAX_LOADED_MODELS MAX_QUEUE NUM_PARALLEL"
_SERVERS = f"{_NUMBERS} FLASH_ATTENTION KEEP_ALIVE KV_CACHE_TYPE LOAD_TIMEOUT ORIGINS SCHED_SPREAD"
"""Only the server reads these, so setting one for a client does nothing."""
_OTHERS = """AGENT_DISABLE_BASH API_KEY AUTH CLOUD_BASE_URL DEBUG DEBUG_LOG_REQUESTS EDITOR
    EXPERIMENT GO_TEMPLATE HOST IGPU_ENABLE LIBRARY_PATH LLM_LIBRARY MAX_TRANSFER_STREAMS MODELS
    MULTIUSER_CACHE NEW_ENGINE NOHISTORY NOPRUNE NO_CLOUD REGISTRY_MAXSTREAMS REMOTES VULKAN"""
KNOWN = frozenset(f"{_SERVERS} {_OTHERS}".split())
_CHECKED_UP_TO = (0, 33)
_GONE_BY_THEN = ("MULTIUSER_CACHE", "NEW_ENGINE")
_NOT_OURS = re.compile(r"(API_|BASE_)?(URLS?|BASE|ENDPOINT)|(\w+_)?MODEL(_NAME)?|MLX_\w+")
"""Names that clients read for themselves, and the MLX runner's."""
_MEANT = {
    r"CTX|CONTEXT": "CONTEXT_LENGTH",
    r"KV|CACHE_TYPE": "KV_CACHE_TYPE",
    r"PARALLEL|CONCURREN": "NUM_PARALLEL",
    r"^PORT$": "HOST",
    r"VRAM": "GPU_OVERHEAD",
}
_PARAMETERS = {
    r"THREAD": "num_thread",
    r"NUM_GPU|GPU_LAYERS": "num_gpu",
    r"BATCH": "num_batch",
    r"PREDICT|MAX_TOKENS": "num_predict",
    r"TEMPERATURE": "temperature",
}


def unit_settings(folders: Iterable[str] = UNIT_FOLDERS) -> dict[str, dict[str, str]]:
    """The variables of Ollama's systemd service, by the file that sets them."""
    paths = [Path(folder).expanduser() for folder in folders]
    units = [path / "ollama.service" for path in paths]
    overrides = [file for path in paths for file in sorted(path.glob("ollama.service.d/*.conf"))]
    sources = {}
    for unit in (*units, *overrides):
        with suppress(OSError):
            text = _text(unit).replace("\\\n", " ")
            sources[str(unit)] = _pairs(re.findall(r"^\s*Environment\s*=(.*)", text, re.MULTILINE))
            for name in re.findall(r"^\s*EnvironmentFile\s*=\s*-?(.*\S)", text, re.MULTILINE):
                with suppress(OSError):
                    sources[name] = _pairs(_text(Path(name)).splitlines())
    return sources


def service_settings(units: Mapping[str, Mapping[str, str]], url: str) -> dict[str, str] | None:
    """What the service runs with. None if there is none, or if it isn't the server at `url`."""
    settings = {name: text for unit in units.values() for name, text in unit.items()}
    port = re.search(r":(\d+)/?$", settings.get("OLLAMA_HOST", ""))
    return settings if units and URL(url).port == (int(port[1]) if port else 11434) else None


def _text(path: Path) -> str:
    return path.read_text("utf-8-sig", errors="replace")


def _pairs(lines: Iterable[str]) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for line in lines:
        with suppress(ValueError):  # systemd skips a line with an unclosed quote too.
            pairs.update(word.partition("=")[::2] for word in shlex.split(line, comments=True))
    return own_settings(pairs)


def check_variables(
    sources: Mapping[str, Mapping[str, str]],
    own: Mapping[str, str],
    server: Mapping[str, str] | None,
    version: str,
) -> Iterator[Outcome]:
    """`sources` are all the places looked in, and `server` the settings that Ollama runs with."""
    release = tuple(map(int, re.findall(r"\d+", version)[:2]))
    known = KNOWN.difference(_GONE_BY_THEN if release >= _CHECKED_UP_TO else ())
    places: dict[str, list[str]] = {}
    for place, settings in sources.items():
        for name in settings:
            bare = name.removeprefix(_PREFIX)
            if name.upper().startswith(_PREFIX) and not (
                bare in known or _NOT_OURS.fullmatch(bare)
            ):
                places.setdefault(name, []).append(place)
    newer = release > _CHECKED_UP_TO
    findings = [_unknown(name, where, known, newer) for name, where in sorted(places.items())]
    findings += _ineffective(own, server) if server is not None else ()
    yield from findings
    if server is None:
        reason = (
            "The server's own variables are out of reach. Run doctor on its machine, as its user."
        )
        yield Unchecked("variables", reason)
    elif not findings:
        yield Passed("variables", "Ollama reads each OLLAMA_* variable.", {"in": list(sources)})


def _unknown(name: str, places: list[str], known: frozenset[str], newer: bool) -> Finding:
    """The value stays out of the report, as it may be some client's key."""
    bare = name.upper().removeprefix(_PREFIX)
    meant = [right for pattern, right in _MEANT.items() if re.search(pattern, bare)]
    parameter = [right for pattern, right in _PARAMETERS.items() if re.search(pattern, bare)]
    meant += [] if parameter else get_close_matches(bare, known, n=1, cutoff=0.75)
    summary, right = f"{name} does nothing: Ollama doesn't read it.", None
    if meant:
        right = _PREFIX + meant[0]
        fix = f"Set {right} for the server instead, and restart it."
    elif parameter:
        fix = f"Put `PARAMETER {parameter[0]}` in the Modelfile instead."
    else:
        fix = "Remove it, unless another program reads it."
    if newer:
        checked = ".".join(map(str, _CHECKED_UP_TO))
        summary = f"{name} isn't read by Ollama {checked}, the newest that Leadline knows."
    evidence = {"name": name, "set_in": places, "right_name": right}
    return Finding(
        "unknown-variable", "warning" if meant or parameter else "info", summary, evidence, fix
    )


def _ineffective(own: Mapping[str, str], server: Mapping[str, str]) -> Iterator[Finding]:
    for name in (_PREFIX + bare for bare in _NUMBERS.split()):
        value = server.get(name, "")
        if value.strip("\"' 0") and whole_number(value) is None:
            summary = f"{name}={value} is ignored, as it isn't a whole number."
            fix = "Write it in digits alone, and restart the server."
            yield Finding("invalid-variable", "warning", summary, {name: value}, fix)
    for name in (_PREFIX + bare for bare in _SERVERS.split()):
        if own.get(name) and own[name] != server.get(name):
            yield Finding(
                "variable-not-applied",
                "warning",
                f"{name}={own[name]} is set here, but not for the server.",
                {"name": name, "here": own[name], "server": server.get(name)},
                "Set it where the server starts (for a service, `systemctl edit ollama`; for the "
                "macOS app, `launchctl setenv`), and restart the server.",
            )

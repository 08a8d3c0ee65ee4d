"""Settings from a TOML file, `LEADLINE_*` variables and flags, each overriding the one before."""

import os
import tomllib
from collections.abc import Callable, Collection, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

if TYPE_CHECKING:
    from leadline.proxy import ProxySettings

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])

_OTHER_VARIABLES = (
    "CACHE",
    "CONDA_MIRROR",
    "CONFIG",
    "STORE",
    "TEST_DATA",
    "THREADS",
    "LLAMA_SERVER",
    "OLLAMA",
)
_CHOICES = {
    "policy": ["compact", "strict", "observe"],
    "usage": ["server", "original"],
    "documents": ["read", "excerpt", "refuse"],
}
_TOKENS: dict[str, Any] = {"type": click.IntRange(1, 2**31), "metavar": "TOKENS"}


def _option(name: str, help: str, **details: Any) -> Callable[[F], F]:
    variable = "LEADLINE_" + name.partition("/")[0].lstrip("-").replace("-", "_").upper()
    return click.option(name, default=None, envvar=variable, help=help, **details)


def _together(*options: Callable[[F], F]) -> Callable[[F], F]:
    def decorate(command: F) -> F:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def guard_options(command: F) -> F:
    return _together(
        _option(
            "--upstream",
            "A server to guard; may be repeated. By default, those on the usual ports.",
            multiple=True,
            metavar="URL",
        ),
        _option("--upstream-key", "Sent to the servers in place of a client's.", metavar="KEY"),
        _option(
            "--policy",
            "What doesn't fit is compacted (the default), refused, or only reported.",
            type=click.Choice(_CHOICES["policy"], case_sensitive=False),
        ),
        _option(
            "--num-ctx",
            "Ollama's window, whatever clients ask for, or that of a server that tells none.",
            **_TOKENS,
        ),
        _option(
            "--tokenizer",
            "Count with this tokenizer.json, GGUF file, folder or Hugging Face model.",
            metavar="NAME",
        ),
        _option("--reply-reserve", "The part of the window that is kept for the reply.", **_TOKENS),
        _option("--safe-depth", "Keep prompts within this, in place of a profile.", **_TOKENS),
        _option("--recall/--no-recall", "Quote evicted passages that a question needs (on)."),
        _option("--recall-tokens", "The most to quote for one turn.", **_TOKENS),
        _option(
            "--documents",
            "A document longer than the window is read in parts (the default), "
            "answered from an excerpt, or refused.",
            type=click.Choice(_CHOICES["documents"], case_sensitive=False),
        ),
        _option("--summarize", "Add this model's digest of the evicted text.", metavar="MODEL"),
        _option("--embed-model", "Add this model's embeddings to recall.", metavar="MODEL"),
        _option("--no-think", "Turn thinking off for clients that don't ask for it.", is_flag=True),
        _option("--config", "A TOML file of settings.", type=click.Path(path_type=Path)),
    )(command)


def proxy_options(command: F) -> F:
    return _together(
        _option("--host", "The address to listen on (127.0.0.1).", metavar="ADDRESS"),
        _option(
            "--port", "By default 11434 if free, or else 11435.", type=click.IntRange(0, 65535)
        ),
        _option("--api-key", "Clients must send this. Needed beyond loopback.", metavar="KEY"),
        _option("--origin", "Let web pages from here call; may be repeated.", multiple=True),
        _option("--exclusive", "Unload other servers' models before a switch.", is_flag=True),
        _option(
            "--usage",
            "Report the prompt's size as the server read it (the default), or before compaction.",
            type=click.Choice(_CHOICES["usage"], case_sensitive=False),
        ),
        _option("--repair", "Retry an unstreamed reply once if it fails its checks.", is_flag=True),
        _option("--warm/--no-warm", "Have an idle server read the next prompt's start (on)."),
        _option(
            "--record",
            "Save conversations here, for `leadline suite make`. It writes prompts to disk.",
            type=click.Path(file_okay=False),
            metavar="FOLDER",
        ),
        _option(
            "--keep-alive",
            "A stream that is silent for this long gets a keep-alive (5).",
            type=float,
            metavar="SECONDS",
        ),
    )(command)


def load_settings(options: Mapping[str, Any]) -> "ProxySettings":
    """`options` are the values that click found for the options above."""
    import platformdirs

    from leadline.proxy import ProxySettings

    names = [name for name in ProxySettings.__struct_fields__ if name != "models"]
    variables = [f"LEADLINE_{name.upper()}" for name in (*names, *_OTHER_VARIABLES)]
    for variable in os.environ:
        if variable.upper().startswith("LEADLINE_"):
            _check_name(variable, variables, "The environment has an unknown variable")
    usual = platformdirs.user_config_path("leadline", appauthor=False) / "leadline.toml"
    path = options["config"] or (usual if usual.is_file() else None)
    fields = _read_file(path) if path else {}
    fields |= {name: options[name] for name in names if options.get(name) not in (None, ())}
    for name in ("upstream", "origin"):
        texts = fields.get(name, ())
        fields[name] = [part for text in texts for part in text.replace(",", " ").split()]
    for table in (fields, *fields.get("models", {}).values()):
        _find_tokenizer(table)
    return _typed(fields, ProxySettings, "The settings")


def _find_tokenizer(table: dict[str, Any]) -> None:
    """Puts the file in place of the name, so that a mistake shows before the first request."""
    from leadline.tokens.files import named

    if name := table.get("tokenizer"):
        try:
            table["tokenizer"] = str(named(name).absolute())
        except (OSError, ValueError) as error:
            raise click.UsageError(f"The tokenizer {name!r} can't be used: {error}.") from error


def _read_file(path: Path) -> dict[str, Any]:
    from leadline.guard import Settings
    from leadline.proxy import ProxySettings

    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise click.UsageError(f"Can't read {path}: {error.strerror}.") from error
    except UnicodeError as error:
        raise click.UsageError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise click.UsageError(f"{path} is not valid TOML: {error}") from error
    fields = _fields(table, ProxySettings.__struct_fields__, str(path))
    per_model = [name for name in Settings.__struct_fields__ if name != "models"]
    for model, overrides in _typed(fields, ProxySettings, str(path)).models.items():
        where = f"{path}, [models.{model!r}]"
        if any(isinstance(value, dict) for value in overrides.values()):
            raise click.UsageError(f"{where}: put a model's name in quotes if it has a dot.")
        checked = _fields(overrides, per_model, where)
        typed = _typed(checked, Settings, where)
        fields["models"][model] = {name: getattr(typed, name) for name in checked}
    for table in (fields, *fields.get("models", {}).values()):
        if table.get("tokenizer") and (beside := path.parent / table["tokenizer"]).exists():
            table["tokenizer"] = str(beside)
    return fields


def _fields(table: Mapping[str, Any], known: Collection[str], where: str) -> dict[str, Any]:
    """A key may be spelled as its flag is, in any case."""
    fields = {}
    for key, value in table.items():
        name = key.lower().replace("-", "_")
        _check_name(name, known, f"{where} has an unknown key")
        if name in fields:
            raise click.UsageError(f"{where} sets {name} twice.")
        if isinstance(value, str) and name in ("upstream", "origin"):
            value = [value]
        elif isinstance(value, str) and name in _CHOICES:
            value = value.lower()
        fields[name] = value
    return fields


def _check_name(name: str, known: Collection[str], complaint: str) -> None:
    if name not in known:
        bare = {other.removeprefix("LEADLINE_").lower(): other for other in known}
        near = get_close_matches(name.lower().removeprefix("leadline_"), bare, n=1)
        hint = f"Did you mean {bare[near[0]]}?" if near else f"Known: {', '.join(sorted(known))}."
        raise click.UsageError(f"{complaint}, {name!r}. {hint}")


def _typed(fields: Mapping[str, Any], shape: type[T], where: str) -> T:
    import msgspec

    try:
        return msgspec.convert(fields, shape, strict=False)
    except msgspec.ValidationError as error:
        cause = str(error).replace("`$.", "`")
        for name, choices in _CHOICES.items():
            if cause.endswith(f"`{name}`"):
                cause += f". Choose from: {', '.join(choices)}."
        raise click.UsageError(f"{where}: {cause}") from error

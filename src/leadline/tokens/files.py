"""Tokenizers that are files on this machine."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec

from leadline.tokens.gguf import MAX_HEADER_BYTES, read_metadata
from leadline.tokens.recipe import Keys, Recipe, gguf_keys, json_recipe
from leadline.tokens.vocabulary import Vocabulary

_JSON = "tokenizer.json"
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_PACKAGING = re.compile(
    r"([-_.](gguf|mlx|awq|gptq|ud|qat|dwq|\d+bit|i?q\d\w*|b?f16|f32|fp\d+|mxfp4|int\d))+$"
)
"""The end of a name, where it says how the weights are stored."""


def read_tokenizer(path: Path) -> Keys | Recipe:
    """A GGUF file or a tokenizer.json. Raises ValueError or OSError if it is neither."""
    with path.open("rb") as file:
        if file.read(4) == b"GGUF":
            return gguf_keys(read_metadata(path))
    if path.stat().st_size > MAX_HEADER_BYTES:
        raise ValueError("it is neither a GGUF file nor a tokenizer.json")
    data = path.read_bytes()
    return json_recipe(data.decode("utf-16" if b"\0" in data[:4] else "utf-8-sig"))


def read_vocabulary(path: Path) -> Vocabulary:
    source = read_tokenizer(path)
    return Vocabulary(source.recipe() if isinstance(source, Keys) else source)


def named(name: str) -> Path:
    """The file that a user's setting means: a file, a folder, or a model on the Hugging Face Hub.

    It is downloaded if need be. Raises ValueError or OSError, with the cause.
    """
    path = Path(name).expanduser()
    if found := _file_at(path):
        return found
    if path.exists():
        raise ValueError(f"it holds neither a {_JSON} nor a GGUF file")
    if not _HUB_NAME.fullmatch(name) or path.suffix in (".json", ".gguf"):
        raise ValueError("there is no such file or folder")
    if found := _first(_snapshots(_hub_cache() / f"models--{name.replace('/', '--')}")):
        return found
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(name, _JSON))
    except Exception as error:  # The library and its HTTP client raise many kinds.
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        raise ValueError(f"it is no folder, and the Hub gave no {_JSON}: {cause}") from error


def find(names: Iterable[str]) -> Path | None:
    """The file of a model that a server calls by these names or paths. Nothing is downloaded."""
    for name in names:
        try:
            if found := _first(_places(name)):
                return found
        except (OSError, ValueError):  # It is another user's folder, or no possible path.
            continue
    return None


def _places(name: str) -> Iterator[Path]:
    if Path(name).is_absolute():
        yield Path(name)
    wanted = _model_of(name)
    if not re.search(r"\d", wanted):  # A name such as `model` or `default` could be anything.
        return
    for folder in sorted(_hub_cache().glob("models--*")):
        if _model_of(folder.name.replace("--", "/")) == wanted:
            yield from _snapshots(folder)
    for folder in sorted(_lm_studio_models().glob("*/*")):
        if _model_of(folder.name) == wanted:
            yield folder


def _model_of(name: str) -> str:
    """A name without its publisher and its quantisation, which don't change the vocabulary."""
    last = re.split(r"[/\\]", name.lower().rstrip("/\\"))[-1]
    return _PACKAGING.sub("", re.sub("[:@]", "-", last.removesuffix(":latest")))


def _first(places: Iterable[Path]) -> Path | None:
    return next(filter(None, map(_file_at, places)), None)


def _file_at(path: Path) -> Path | None:
    """A vision projector is a GGUF file with no vocabulary, as are a split model's later parts."""
    weights = (file for file in sorted(path.glob("*.gguf")) if "mmproj" not in file.name.lower())
    return next(filter(Path.is_file, [path, path / _JSON, *weights]), None)


def _snapshots(folder: Path) -> list[Path]:
    return sorted(folder.glob("snapshots/*"), key=os.path.getmtime, reverse=True)


def _hub_cache() -> Path:
    from huggingface_hub import constants

    return Path(constants.HF_HUB_CACHE)


class _LmStudioSettings(msgspec.Struct, rename="camel"):
    downloads_folder: str


def _lm_studio_models() -> Path:
    pointer = Path.home() / ".lmstudio-home-pointer"
    home = Path(pointer.read_text("utf-8").strip() if pointer.is_file() else "~/.lmstudio")
    try:
        settings = (home.expanduser() / "settings.json").read_bytes()
        return Path(msgspec.json.decode(settings, type=_LmStudioSettings).downloads_folder)
    except (OSError, msgspec.DecodeError):
        return home.expanduser() / "models"

"""Runs Ollama, on the user's own models or on a private store."""

import hashlib
import json
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from leadline.engine.base import Engine, EngineError, Launch
from leadline.engine.process import HOST, call, reserve_server
from leadline.engine.programs import OLLAMA, find_program

KV_CACHES = ("f16", "q8_0", "q4_0")


@contextmanager
def run_ollama(launch: Launch) -> Iterator[Engine]:
    # Ollama would fall back to f16 with only a line in its log.
    if launch.kv_cache not in (None, *KV_CACHES):
        raise EngineError(
            f"Ollama has no KV cache type {launch.kv_cache!r}. It has {', '.join(KV_CACHES)}."
        )
    program = find_program(OLLAMA, launch)
    launch.progress("Starting Ollama", 0, None)
    with reserve_server("Ollama") as server:
        settings = {"OLLAMA_HOST": f"{HOST}:{server.port}"}
        # Pruning at start would delete what another Ollama is pulling into the same store.
        settings["OLLAMA_NOPRUNE"] = "1"
        if launch.window:
            settings["OLLAMA_CONTEXT_LENGTH"] = str(launch.window)
        if launch.kv_cache:
            settings |= {"OLLAMA_KV_CACHE_TYPE": launch.kv_cache, "OLLAMA_FLASH_ATTENTION": "1"}
        store = server.scratch / "models" if launch.isolated or launch.gguf else None
        if store:
            home = str(server.scratch)  # Ollama keeps a key and its settings there.
            settings |= {"HOME": home, "USERPROFILE": home}
            settings |= {"OLLAMA_MODELS": str(store), "OLLAMA_NO_CLOUD": "1"}
        command = [program.path, "serve", *launch.arguments]
        with server.run(command, program.environment | settings, "/api/version") as pid:
            engine = Engine(
                kind="ollama",
                url=server.url,
                model=launch.model,
                log_path=server.log_path,
                pid=pid,
                store=store,
            )
            if launch.gguf:
                parameters = {"num_thread": launch.threads} if launch.threads else {}
                import_model(
                    engine,
                    launch.model,
                    [launch.gguf],
                    template=launch.template,
                    parameters=parameters,
                )
            elif launch.model:
                _check_model(engine)
            yield engine


def import_model(engine: Engine, name: str, files: Sequence[Path], **fields: object) -> None:
    """Add GGUF or safetensors files to a private store. `fields` are those of `/api/create`."""
    assert engine.store, "Leadline never adds to the user's own store"
    digests = {file.name: _add_blob(engine.store / "blobs", file) for file in files}
    try:
        call(engine.url, "/api/create", {"model": name, "files": digests, "stream": False} | fields)
    except EngineError as error:
        raise EngineError(f"Ollama couldn't import {files[0]}: {error}") from error
    _forget_origins(engine.store)


def _forget_origins(store: Path) -> None:
    """A model's digest is its manifest's, which names this start's temporary folder. Without that
    name the digest is the same at every start, so profiles and interrupted runs still match."""
    for path in filter(Path.is_file, (store / "manifests").rglob("*")):
        manifest = json.loads(path.read_bytes())
        origins = [layer.pop("from", None) for layer in manifest["layers"]]
        if any(origins):
            path.write_text(json.dumps(manifest), "utf-8")


def weights_path(engine: Engine, name: str) -> Path:
    """The GGUF file behind one of Ollama's models."""
    modelfile = json.loads(call(engine.url, "/api/show", {"model": name}))["modelfile"]
    return next(Path(line[5:]) for line in modelfile.splitlines() if line.startswith("FROM "))


def _add_blob(blobs: Path, file: Path) -> str:
    with file.open("rb") as content:
        digest = hashlib.file_digest(content, "sha256").hexdigest()
    blobs.mkdir(parents=True, exist_ok=True)
    blob = blobs / f"sha256-{digest}"
    if not blob.exists():
        try:
            blob.symlink_to(file.resolve())
        except OSError:  # Windows keeps links for privileged users.
            shutil.copyfile(file, blob)
    return f"sha256:{digest}"


def _check_model(engine: Engine) -> None:
    try:
        call(engine.url, "/api/show", {"model": engine.model})
    except EngineError as error:
        names = [model["name"] for model in json.loads(call(engine.url, "/api/tags"))["models"]]
        raise EngineError(
            f"Ollama can't open the model {engine.model!r}: {error}\n"
            f"Its models are: {', '.join(names) or 'none'}."
        ) from error

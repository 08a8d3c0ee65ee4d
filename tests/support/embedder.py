"""A real embedding model: all-MiniLM-L6-v2, by sentence-transformers, under Apache-2.0.

    name = add_embedder(ollama)
    with run_embedder() as llama_server: ...

It reads at most 512 tokens, two of them its own, and gives vectors of 384 numbers.
"""

import shutil
import tempfile
from pathlib import Path

from huggingface_hub import hf_hub_download
from ollama import Client

from leadline.engine.cache import cache_folder, make_once
from leadline.engine.ollama import weights_path
from tests.support.servers import add_to_ollama, run_server

EMBEDDER = "all-minilm-l6-v2"

_REPOSITORY = "sentence-transformers/all-MiniLM-L6-v2"
_FILES = (
    "model.safetensors",
    "config.json",
    "modules.json",
    "1_Pooling/config.json",
    "special_tokens_map.json",
    "tokenizer.json",
    "tokenizer_config.json",
)


def add_embedder(ollama, name=EMBEDDER, **options):
    """Import it into a running Ollama and return its name. See `add_to_ollama`."""
    return add_to_ollama(ollama, name, embedder_gguf(), **options)


def run_embedder(*arguments):
    """A context manager for a llama-server that serves it."""
    return run_server(
        "llama.cpp", embedder_gguf(), window=512, arguments=["--embeddings", *arguments]
    )


def embedder_gguf():
    """The first call downloads the model and has Ollama convert it."""

    def convert(draft):
        with tempfile.TemporaryDirectory() as folder, run_server("ollama", None) as ollama:
            for name in _FILES:
                hf_hub_download(_REPOSITORY, name, local_dir=folder, token=False)
            client = Client(ollama.url)
            digests = {name: client.create_blob(Path(folder, name)) for name in _FILES}
            client.create("converted", files=digests)
            shutil.move(weights_path(ollama, "converted"), draft)

    return make_once(cache_folder("models") / f"{EMBEDDER}.gguf", convert)

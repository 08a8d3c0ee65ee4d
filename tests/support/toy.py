"""Toy models: a real family's vocabulary on a few hand-set weights.

A real server renders, counts and refuses prompts for a toy as it would for the family's true
models, and reads thousands of tokens a second. Whatever it is asked, a toy says "ok".

    with run_toy(test_data, "qwen35", "Qwen3.5-4B", window=4096) as engine: ...
    name = add_to_ollama(ollama, "toy", toy_gguf(test_data, "llama-bpe"), template=GO_TEMPLATE)
"""

import hashlib
from pathlib import Path

import gguf
import numpy as np

from leadline.engine.cache import cache_folder, make_once
from leadline.tokens.gguf import read_metadata
from tests.support.servers import run_server

TRAINED_WINDOW = 1 << 20

FAMILIES = {
    "Qwen3.5-4B": "qwen35",
    "Qwen3-Coder": "qwen35",
    "google-gemma-4-31B-it": "gemma-4",
    "google-gemma-2-2b-it": "llama-spm",
    "meta-llama-Llama-3.1-8B-Instruct": "llama-bpe",
    "mistralai-Mistral-Nemo-Instruct-2407": "llama-bpe",
    "NVIDIA-Nemotron-3-Nano-30B-A3B-BF16": "qwen35",
    "openai-gpt-oss-120b": "llama-bpe",
}
"""Each template of the test data, with its own vocabulary or the nearest that is there."""


def run_toy(test_data, vocabulary, template, **options):
    """A context manager for a llama-server with a toy under a template of the test data."""
    text = (test_data / "templates" / f"{template}.jinja").read_text("utf-8")
    return run_server("llama.cpp", toy_gguf(test_data, vocabulary), template=text, **options)


def toy_gguf(test_data, vocabulary):
    """The toy for `qwen35`, `gemma-4`, `llama-bpe` or `llama-spm`."""
    source = test_data / "vocabularies" / f"ggml-vocab-{vocabulary}.gguf"

    def write(path):
        metadata = read_metadata(source)
        tokenizer = {key: value for key, value in metadata.items() if key.startswith("tokenizer.")}
        ok = tokenizer["tokenizer.ggml.tokens"].index("ok")
        write_chain(path, tokenizer, [ok, tokenizer["tokenizer.ggml.eos_token_id"]])

    return cached(f"toy-{vocabulary}", source.stat().st_size, write)


def cached(name, recipe, write):
    """A GGUF in the cache, written again whenever its recipe or this file changes."""
    key = hashlib.sha256(repr(recipe).encode() + Path(__file__).read_bytes()).hexdigest()
    return make_once(cache_folder(f"toys/{key[:12]}") / f"{name}.gguf", write)


def write_chain(path, tokenizer, chain):
    """Write a `llama` model that answers anything with the token ids of `chain`, in order.

    Its one layer adds nothing, so each token is predicted from the last alone. Each token of the
    chain has an axis of its own, which the output maps to its successor; all others share axis 0.
    So only the chain's last token may be a repeat, which makes a loop.
    """
    size = len(tokenizer["tokenizer.ggml.tokens"])
    width = 32 * (len(chain) // 32 + 1)
    axes = np.zeros(size, int)
    axes[chain[:-1]] = range(1, len(chain))
    output = np.zeros((size, width), np.float16)
    output[chain, range(len(chain))] = 10

    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(TRAINED_WINDOW)
    writer.add_embedding_length(width)
    writer.add_feed_forward_length(width)
    writer.add_block_count(1)
    writer.add_head_count(1)
    writer.add_head_count_kv(1)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_F16)
    for key, value in tokenizer.items():
        if type(value) is int:
            writer.add_uint32(key, value)
        else:
            writer.add_key_value(key, value, gguf.GGUFValueType.get_type(value))
    writer.add_tensor("token_embd.weight", np.eye(width, dtype=np.float16)[axes])
    writer.add_tensor("output.weight", output)
    for name in ("output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"):
        writer.add_tensor(f"{name}.weight", np.ones(width, np.float32))
    for name in ("attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"):
        writer.add_tensor(f"blk.0.{name}.weight", np.zeros((width, width), np.float16))
    save(writer)


def save(writer):
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()

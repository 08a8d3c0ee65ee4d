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
SLIDING_WINDOW = 128

ARCHITECTURES = {"full": "llama", "hybrid": "lfm2", "sliding": "gemma3"}
"""Each kind of `attention`. A server can't rewind the last two's caches as it can the first's."""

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


def run_toy(test_data, vocabulary, template, *, attention="full", **options):
    """A context manager for a llama-server with a toy under a template of the test data."""
    text = (test_data / "templates" / f"{template}.jinja").read_text("utf-8")
    path = toy_gguf(test_data, vocabulary, attention)
    return run_server("llama.cpp", path, template=text, **options)


def toy_gguf(test_data, vocabulary, attention="full"):
    """The toy for `qwen35`, `gemma-4`, `llama-bpe` or `llama-spm`."""
    source = test_data / "vocabularies" / f"ggml-vocab-{vocabulary}.gguf"

    def write(path):
        metadata = read_metadata(source)
        tokenizer = {key: value for key, value in metadata.items() if key.startswith("tokenizer.")}
        ok = tokenizer["tokenizer.ggml.tokens"].index("ok")
        write_chain(path, tokenizer, [ok, tokenizer["tokenizer.ggml.eos_token_id"]], attention)

    return cached(f"toy-{vocabulary}", (source.stat().st_size, attention), write)


def cached(name, recipe, write):
    """A GGUF in the cache, written again whenever its recipe or this file changes."""
    key = hashlib.sha256(repr(recipe).encode() + Path(__file__).read_bytes()).hexdigest()
    return make_once(cache_folder(f"toys/{key[:12]}") / f"{name}.gguf", write)


def write_chain(path, tokenizer, chain, attention="full"):
    """Write a model that answers anything with the token ids of `chain`, in order.

    Its layers add nothing, so each token is predicted from the last alone. Each token of the
    chain has an axis of its own, which the output maps to its successor; all others share axis 0.
    So only the chain's last token may be a repeat, which makes a loop.
    """
    size = len(tokenizer["tokenizer.ggml.tokens"])
    width = 32 * (len(chain) // 32 + 1)
    embedding, output = chain_tensors(size, width, chain)

    writer = gguf.GGUFWriter(path, ARCHITECTURES[attention])
    writer.add_context_length(TRAINED_WINDOW)
    writer.add_embedding_length(width)
    writer.add_feed_forward_length(width)
    layers = 1 if attention == "full" else 2
    writer.add_block_count(layers)
    writer.add_head_count(1)
    writer.add_head_count_kv([0, 1] if attention == "hybrid" else 1)  # 0 marks a recurrent layer.
    if attention == "hybrid":
        writer.add_shortconv_l_cache(3)
    if attention == "sliding":
        writer.add_sliding_window(SLIDING_WINDOW)
        writer.add_sliding_window_pattern(layers)  # The last layer attends to everything.
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_F16)
    for key, value in tokenizer.items():
        if type(value) is int:
            writer.add_uint32(key, value)
        else:
            writer.add_key_value(key, value, gguf.GGUFValueType.get_type(value))
    writer.add_tensor("token_embd.weight", embedding)
    writer.add_tensor("output.weight", output)
    last_norm = "token_embd_norm" if attention == "hybrid" else "output_norm"
    writer.add_tensor(f"{last_norm}.weight", np.ones(width, np.float32))
    for layer in range(layers):
        recurrent = attention == "hybrid" and layer == 0
        for name, tensor in _idle_layer(attention, width, recurrent=recurrent).items():
            writer.add_tensor(f"blk.{layer}.{name}.weight", tensor)
    save(writer)


def chain_tensors(size, width, chain):
    axes = np.zeros(size, int)
    axes[chain[:-1]] = range(1, len(chain))
    output = np.zeros((size, width), np.float16)
    output[chain, range(len(chain))] = 10
    return np.eye(width, dtype=np.float16)[axes], output


def _idle_layer(attention, width, *, recurrent):
    norms, squares = ["attn_norm", "ffn_norm"], ["ffn_gate", "ffn_up", "ffn_down"]
    tensors = {}
    if recurrent:
        squares += ["shortconv.out_proj"]
        tensors["shortconv.conv"] = np.zeros((width, 3), np.float32)
        tensors["shortconv.in_proj"] = np.zeros((3 * width, width), np.float16)
    else:
        squares += ["attn_q", "attn_k", "attn_v", "attn_output"]
        norms += ["attn_q_norm", "attn_k_norm"] if attention != "full" else []
        norms += ["post_attention_norm", "post_ffw_norm"] if attention == "sliding" else []
    tensors |= {name: np.ones(width, np.float32) for name in norms}
    return tensors | {name: np.zeros((width, width), np.float16) for name in squares}


def save(writer):
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()

"""The parrot that thinks, speaks and makes two calls, also in the form that vLLM loads.

python -m tests.support.agent FOLDER
"""

import json
import struct
import sys
from pathlib import Path

import numpy as np

from tests.support import parrot
from tests.support.toy import chain_tensors

THOUGHT, WORDS = "Two cities, so two calls.", "Tromsø ☔ first."
CALLS = [("weather", {"city": "Tromsø"}), ("weather", {"city": "Lima"})]
ACTION = WORDS + "".join(parrot.tool_call(name, **arguments) for name, arguments in CALLS)
REPLY = parrot.thinking(THOUGHT) + ACTION

_WIDTH = 64
_MARKS = ["<think>", "</think>"]
_OPENS_THINKING = "{%- if add_generation_prompt %}{{ '<think>' }}{% endif %}"
"""As Qwen3.5's does. vLLM streams no thinking after a prompt whose last mark is `</think>`."""


def write_folder(folder):
    """A Hugging Face model. The marks are single tokens, since vLLM's parsers look for those."""
    opens, closes = (mark.encode() for mark in _MARKS)
    pieces = [opens, THOUGHT.encode(), closes, *parrot.split_reply(ACTION)]
    tokens, chain = parrot.vocabulary_for(pieces)
    end = tokens.index("<|im_end|>")
    byte_level = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False}
    plain = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    files = {
        "config.json": {
            "architectures": ["LlamaForCausalLM"],
            "model_type": "llama",
            "hidden_size": _WIDTH,
            "intermediate_size": _WIDTH,
            "num_attention_heads": 1,
            "num_hidden_layers": 1,
            "max_position_embeddings": 8192,
            "vocab_size": len(tokens),
            "bos_token_id": None,
            "eos_token_id": end,
        },
        "tokenizer_config.json": {
            "tokenizer_class": "PreTrainedTokenizerFast",
            "eos_token": "<|im_end|>",
            "chat_template": parrot.TEMPLATES["llama.cpp"] + _OPENS_THINKING,
        },
        "tokenizer.json": {
            "version": "1.0",
            "added_tokens": [
                plain | {"id": tokens.index(text), "content": text, "special": text not in _MARKS}
                for text in [*parrot.SPECIAL, *_MARKS]
            ],
            "pre_tokenizer": byte_level,
            "decoder": byte_level,
            "model": {"type": "BPE", "vocab": {t: i for i, t in enumerate(tokens)}, "merges": []},
        },
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content))
    _save(folder / "model.safetensors", _weights(len(tokens), [*chain, end]))


def _weights(size, chain):
    embedding, output = chain_tensors(size, _WIDTH, chain)
    squares = [f"self_attn.{name}" for name in "qkvo"] + ["mlp.gate", "mlp.up", "mlp.down"]
    norms = ["norm", "layers.0.input_layernorm", "layers.0.post_attention_layernorm"]
    return (
        {"model.embed_tokens": embedding, "lm_head": output}
        | {f"model.layers.0.{name}_proj": np.zeros((_WIDTH, _WIDTH)) for name in squares}
        | {f"model.{name}": np.ones(_WIDTH) for name in norms}
    )


def _save(path, weights):
    header, data = {}, b""
    for name, tensor in weights.items():
        start, data = len(data), data + tensor.astype("<f2").tobytes()
        place = [start, len(data)]
        header[f"{name}.weight"] = {"dtype": "F16", "shape": tensor.shape, "data_offsets": place}
    text = json.dumps(header).encode()
    path.write_bytes(struct.pack("<Q", len(text)) + text + data)


if __name__ == "__main__":
    write_folder(Path(sys.argv[1]))

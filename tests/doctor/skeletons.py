"""Skeletons: tiny models of real architectures, all of whose weights are zero.

A real llama-server allocates a skeleton's cache by the same code as for a full model. Each line of
`skeletons.jsonl` has a name that starts with the architecture, the keys that differ from `KEYS`,
and the shapes of the tensors that llama.cpp demands: the model's own, those of all layers, and
those of the layers listed. Its error messages name any tensor that is missing or misshapen.
"""

import json
from pathlib import Path

import gguf
import numpy as np

from tests.support.toy import save
from tests.tokens import small

KEYS = {
    "block_count": 12,
    "context_length": 131072,
    "embedding_length": 128,
    "feed_forward_length": 32,
    "attention.head_count": 4,
    "attention.head_count_kv": 2,
}
_LINES = Path(__file__).with_suffix(".jsonl").read_text().splitlines()
SKELETONS = {skeleton["name"]: skeleton for skeleton in map(json.loads, _LINES)}


def metadata(name, changes=()):
    architecture = name.split()[0]
    keys = KEYS | SKELETONS[name]["keys"] | dict(changes)
    return {"general.architecture": architecture} | {
        f"{architecture}.{key}": value for key, value in keys.items()
    }


def write_skeleton(folder, name, changes=(), **options):
    path, architecture = folder / "skeleton.gguf", name.split()[0]
    keys = metadata(name, changes) | small.metadata()
    writer = gguf.GGUFWriter(path, keys.pop("general.architecture"), **options)
    for key, value in keys.items():
        if type(value) is int:
            writer.add_uint32(key, value)
        else:
            writer.add_key_value(key, value, gguf.GGUFValueType.get_type(value))
    for layers, shapes in SKELETONS[name]["tensors"].items():
        indexes = range(keys[f"{architecture}.block_count"]) if layers == "all" else layers.split()
        for prefix in [""] if layers == "model" else [f"blk.{index}." for index in indexes]:
            for tensor, shape in shapes.items():
                writer.add_tensor(prefix + tensor, np.zeros(shape[::-1], np.float32))
    save(writer)
    return path

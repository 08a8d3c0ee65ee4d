"""A toy image projector, which lets a real server take images for a toy or a parrot."""

import struct
import zlib

import gguf
import numpy as np

from leadline.tokens.gguf import read_metadata
from tests.support.toy import cached, save

IMAGE_TOKENS = 16
"""What any image costs: 32 by 32 pixels, in patches of 8."""


def projector_gguf(model):
    """A LLaVA projector that fits the GGUF `model` and sees nothing."""
    width = read_metadata(model)["llama.embedding_length"]
    shapes = {
        "v.patch_embd.weight": (32, 3, 8, 8),
        "v.position_embd.weight": (IMAGE_TOKENS + 1, 32),
        "v.class_embd": (32,),
        "mm.0.weight": (32, 32),
        "mm.0.bias": (32,),
        "mm.2.weight": (width, 32),
        "mm.2.bias": (width,),
    }
    for name in ("attn_q", "attn_k", "attn_v", "attn_out", "ffn_up", "ffn_down", "ln1", "ln2"):
        shapes[f"v.blk.0.{name}.weight"] = (32,) if name.startswith("ln") else (32, 32)
        shapes[f"v.blk.0.{name}.bias"] = (32,)

    def write(path):
        writer = gguf.GGUFWriter(path, "clip")
        writer.add_type("projector")
        writer.add_clip_has_vision_encoder(True)
        writer.add_clip_projector_type("mlp")
        writer.add_vision_image_size(32)
        writer.add_vision_patch_size(8)
        writer.add_vision_embedding_length(32)
        writer.add_vision_feed_forward_length(32)
        writer.add_vision_projection_dim(width)
        writer.add_vision_block_count(1)
        writer.add_vision_head_count(1)
        writer.add_vision_attention_layernorm_eps(1e-5)
        writer.add_vision_image_mean([0.5] * 3)
        writer.add_vision_image_std([0.5] * 3)
        for name, shape in shapes.items():
            writer.add_tensor(name, np.zeros(shape, np.float32))
        save(writer)

    return cached("projector", shapes, write)


def image():
    """The bytes of a one-pixel PNG."""

    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = b"IHDR" + struct.pack(">IIBBBBB", 1, 1, 8, 2, 0, 0, 0)
    pixels = b"IDAT" + zlib.compress(bytes(4))
    return b"\x89PNG\r\n\x1a\n" + chunk(header) + chunk(pixels) + chunk(b"IEND")

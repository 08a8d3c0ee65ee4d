"""This machine's GPUs, as their drivers report them."""

import ctypes
import platform
import re
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from leadline.doctor.host import output_of

MIB, GIB = 1 << 20, 1 << 30
DRM = Path("/sys/class/drm")
_LEAST_CARD = 3 * GIB
"""An AMD GPU with less is an integrated one, whose real limit is the machine's RAM."""


class Gpu(Struct, frozen=True):
    name: str
    total_bytes: int
    used_bytes: int | None
    """By all programs together."""


def find_gpus() -> list[Gpu]:
    return _nvidia() + _amd() + _apple()


def _nvidia() -> list[Gpu]:
    query = "--query-gpu=name,memory.total,memory.used"
    table = output_of("nvidia-smi", query, "--format=csv,noheader,nounits")
    rows = re.findall(r"^(.+), (\d+), (\d+)$", table, re.MULTILINE)
    return [Gpu(name, int(total) * MIB, int(used) * MIB) for name, total, used in rows]


def _amd() -> list[Gpu]:
    gpus = []
    for file in sorted(DRM.glob("card*/device/mem_info_vram_total")):
        with suppress(OSError, ValueError):
            total, used = file.read_text(), file.with_name("mem_info_vram_used").read_text()
            gpus.append(Gpu(f"AMD {file.parents[1].name}", int(total), int(used)))
    return [gpu for gpu in gpus if gpu.total_bytes >= _LEAST_CARD]


def _apple() -> list[Gpu]:
    """Metal's working-set limit, which follows `iogpu.wired_limit_mb`."""
    if (platform.system(), platform.machine()) != ("Darwin", "arm64"):
        return []
    # Metal has no default device for a command-line program until CoreGraphics is loaded.
    ctypes.CDLL("/System/Library/Frameworks/CoreGraphics.framework/CoreGraphics")
    metal = ctypes.CDLL("/System/Library/Frameworks/Metal.framework/Metal")
    objc = ctypes.CDLL("/usr/lib/libobjc.A.dylib")
    metal.MTLCreateSystemDefaultDevice.restype = objc.sel_registerName.restype = ctypes.c_void_p
    objc.objc_msgSend.argtypes = [ctypes.c_void_p, ctypes.c_void_p]
    objc.objc_msgSend.restype = ctypes.c_uint64
    question = objc.sel_registerName(b"recommendedMaxWorkingSetSize")
    limit = objc.objc_msgSend(metal.MTLCreateSystemDefaultDevice(), question)
    return [Gpu("Apple silicon", limit, None)] if limit else []

"""Seeded text of six kinds, and the messages that carry it.

Prose is Python's own language reference, and code is its standard library.
"""

import base64
import json
import re
import string
import sysconfig
from collections.abc import Callable
from functools import cache
from pathlib import Path
from pydoc_data.topics import topics
from random import Random

from benchmarks.standin import Json

KINDS = ("prose", "code", "cjk", "base64", "digits", "json")

_MODULES = ("argparse", "tarfile", "mailbox", "inspect", "difflib", "pickle", "ipaddress")
_CHINESE = (
    "今天 我们 港口 仓库 会议 计划 已经 需要 检查 完成 报告 系统 数据 问题 客户 运输 天气 "
    "船长 记录 修改 讨论 结果 时间 安排 通知 设备 の を です 確認 資料 予定"
)


@cache
def _sentences() -> list[str]:
    text = " ".join(" ".join(topics[name] for name in sorted(topics)).split())
    return list(dict.fromkeys(re.findall(r"(?<=\. )[A-Z][A-Za-z ,;\"()-]{30,200}\.(?= )", text)))


@cache
def _code() -> list[str]:
    folder = Path(sysconfig.get_path("stdlib"))
    lines = (Path(folder, f"{name}.py").read_text("utf-8").splitlines() for name in _MODULES)
    return [line for module in lines for line in module if line.strip()]


class Writer:
    """Writes about as many tokens as it is asked for, by the model's own `count`."""

    def __init__(self, kind: str, seed: object, count: Callable[[str], int]) -> None:
        self.kind, self.random = kind, Random(f"{kind} {seed}")
        self._at = self.random.randrange(1 << 20)
        sample = "\n".join(self._line() for _ in range(60))
        self._characters_per_token = len(sample) / count(sample)

    def text(self, tokens: int) -> str:
        lines, left = [], tokens * self._characters_per_token
        while left > 0:
            lines.append(self._line())
            left -= len(lines[-1]) + 1
        if self.kind == "json":
            return f"[{', '.join(lines)}]"
        return ("" if self.kind == "base64" else "\n").join(lines)

    def step(self, *results: str) -> list[Json]:
        """A message with a tool call for each result, and the results."""
        ids = ["".join(self.random.choices(string.ascii_letters, k=9)) for _ in results]
        calls = [{"id": id, "type": "function", "function": self._read()} for id in ids]
        answers = zip(ids, results, strict=True)
        return [
            {"role": "assistant", "content": "", "tool_calls": calls},
            *({"role": "tool", "tool_call_id": id, "content": text} for id, text in answers),
        ]

    def _read(self) -> Json:
        path = f"data/part_{self.random.randrange(10_000)}.txt"
        return {"name": "read_file", "arguments": json.dumps({"path": path})}

    def _line(self) -> str:
        random = self.random
        self._at += 1
        match self.kind:
            case "prose":
                return " ".join(random.choices(_sentences(), k=random.randint(1, 3)))
            case "code":
                return _code()[self._at % len(_code())]
            case "cjk":
                return "".join(random.choices(_CHINESE.split(), k=random.randint(6, 20))) + "。"
            case "base64":
                return base64.b64encode(random.randbytes(30)).decode()
            case "digits":
                return " ".join(str(random.randrange(10**9)) for _ in range(4))
        note = " ".join(random.choice(_sentences()).split()[:5])
        return json.dumps({"id": self._at, "score": round(random.random(), 4), "note": note})


def say(role: str, text: str) -> Json:
    return {"role": role, "content": text}


def tool(name: str = "read_file", description: str = "Read a file.") -> Json:
    parameters = {"type": "object", "properties": {"path": {"type": "string"}}}
    function = {"name": name, "description": description, "parameters": parameters}
    return {"type": "function", "function": function}

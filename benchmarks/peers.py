"""The other proxies, each in an environment of its own.

Their defaults call cloud APIs, listen on every address or assume a far larger window, so every
address and size is set here. Each is told the window, which Leadline finds out for itself.
"""

import shlex
import subprocess
import venv
from dataclasses import dataclass
from pathlib import Path

from benchmarks.rig import LEADLINE
from leadline.engine.cache import cache_folder

NAMES = ("Leadline", "cliff", "ctxkeeper", "ContextPaw")

_LISTEN = "--host 127.0.0.1 --port {port}"


@dataclass(frozen=True)
class Peer:
    package: str
    program: str
    arguments: str

    def install(self) -> Path:
        """The path of its program. Raises CalledProcessError if pip can't install it."""
        folder = cache_folder("peers") / self.package.replace("==", "-")
        program = folder / "bin" / self.program
        if not program.exists():
            venv.create(folder, with_pip=True, clear=True)
            pip = [folder / "bin" / "python", "-m", "pip", "install", self.package]
            subprocess.run(pip, check=True, capture_output=True, text=True)
        return program


def peers(window: int) -> dict[str, Peer]:
    """Each leaves the reply an eighth of the window or less, as Leadline does."""
    # ctxkeeper's own `agent` recipe is for 32,768 tokens. These are its figures, scaled down.
    reserve, headroom = max(window // 16, 256), max(window // 32, 256)
    return {
        "ContextPaw": Peer(
            "contextpaw==0.2.1",
            "contextpaw",
            f"{_LISTEN} --ollama {{upstream}} --llamacpp {{upstream}} "
            f"--summarizer-url {{upstream}} --default-ctx {window}",
        ),
        "cliff": Peer(
            "cliffcompaction==0.1.0",
            "cliff",
            # It takes four characters for a token, so the threshold needs a margin.
            f"serve {_LISTEN} --openai-upstream {{upstream}} --anthropic-upstream {{upstream}} "
            f"--threshold {window * 3 // 4}",
        ),
        "ctxkeeper": Peer(
            "ctxkeeper==1.2.0",
            "ctxkeeper",
            f"{_LISTEN} --upstream {{upstream}} --state-dir {{scratch}} --recipe agent "
            f"--budget {window} --reply-reserve {reserve} --headroom {headroom} --inplace-fit "
            f"--notes-cap {window // 16} --notes-max-tokens {window // 8}",
        ),
    }


def command(name: str, window: int) -> str:
    """For `run_proxy`."""
    if name == "Leadline":
        return LEADLINE
    peer = peers(window)[name]
    home = "HOME={scratch} XDG_STATE_HOME={scratch}"
    return f"env {home} {shlex.quote(str(peer.install()))} {peer.arguments}"

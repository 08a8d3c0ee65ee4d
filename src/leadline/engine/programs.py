"""Finds a server's program: the user's own, or conda-forge's build in the cache."""

import asyncio
import os
import shutil
import sys
import time
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from leadline.engine.base import EngineError, Launch, Progress
from leadline.engine.cache import cache_folder, make_once


@dataclass(frozen=True)
class Package:
    name: str
    version: str
    """The version that Leadline is tested with. A platform that lacks it gets the next one."""
    program: str
    settings_prefix: str
    """How the names of the program's own environment variables begin."""
    path_variable: str
    """Names a build of the program to use before any other."""


@dataclass(frozen=True)
class Program:
    path: str
    environment: dict[str, str]
    cpu_only: bool


OLLAMA = Package("ollama", "0.24.0", "ollama", "OLLAMA_", "LEADLINE_OLLAMA")
LLAMA_CPP = Package("llama.cpp", "9222", "llama-server", "LLAMA_", "LEADLINE_LLAMA_SERVER")

# CUDA builds weigh gigabytes. Metal costs nothing to fetch, so macOS takes the solver's choice.
_BUILD = "*" if sys.platform == "darwin" else "cpu*"


def find_program(package: Package, launch: Launch) -> Program:
    environment = {
        name: value
        for name, value in os.environ.items()
        if not (launch.isolated and name.startswith(package.settings_prefix))
    } | dict(launch.environment or {})
    if chosen := os.environ.get(package.path_variable):
        if not (path := shutil.which(Path(chosen).expanduser())):
            raise EngineError(f"{package.path_variable} names {chosen}, which isn't a program.")
        return Program(path, environment, cpu_only=False)
    if not launch.isolated and (installed := shutil.which(package.program)):
        return Program(installed, environment, cpu_only=False)

    prefix = cache_folder("servers") / f"{package.name}-{package.version}"
    # Windows builds keep their programs and libraries in several folders, found through PATH.
    folders = os.pathsep.join(str(prefix / name) for name in ("bin", "Library/bin", "Scripts", ""))

    def fetch(receipt: Path) -> None:
        shutil.rmtree(prefix, ignore_errors=True)
        prefix.mkdir(exist_ok=True)
        receipt.write_text("\n".join(_run(_install(package, prefix, launch.progress))))

    receipt = prefix.with_name(f"{prefix.name}.txt")
    if not shutil.which(package.program, path=folders):
        receipt.unlink(missing_ok=True)
    make_once(receipt, fetch, launch.progress)
    if not (path := shutil.which(package.program, path=folders)):
        raise EngineError(f"conda-forge's {package.name} put no {package.program} in {prefix}.")
    environment["PATH"] = folders + os.pathsep + environment.get("PATH", "")
    return Program(path, environment, cpu_only=_BUILD != "*")


def _run(job: Coroutine[Any, Any, list[str]]) -> list[str]:
    """Run a coroutine in a thread of its own, since the caller's may have a loop already."""
    loop = asyncio.new_event_loop()
    task = loop.create_task(job)
    with ThreadPoolExecutor(1) as pool:
        result = pool.submit(loop.run_until_complete, task)
        pool.submit(loop.close)
        try:
            return result.result()
        finally:
            if not result.done():
                loop.call_soon_threadsafe(task.cancel)
            # rattler's threads abort the process if they are still in Python when it exits.
            time.sleep(0.25)


async def _install(package: Package, prefix: Path, progress: Progress) -> list[str]:
    import rattler

    label = f"Fetching {package.name}"
    downloaded: list[int] = []

    class Reporter(rattler.InstallerReporter):
        def on_download_start(self, cache_entry: int) -> int:
            downloaded.append(0)
            return len(downloaded) - 1

        def on_download_progress(self, download_idx: int, done: int, total: int | None) -> None:
            downloaded[download_idx] = done
            progress(label, sum(downloaded), size)

    progress(label, 0, None)
    try:
        records = await rattler.solve(
            [os.environ.get("LEADLINE_CONDA_MIRROR") or "conda-forge"],
            [f"{package.name} >={package.version} {_BUILD}"],
            gateway=rattler.Gateway(cache_dir=cache_folder("packages") / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
            strategy="lowest-direct",
        )
        size = sum(record.size or 0 for record in records)
        reporter = Reporter()  # type: ignore[abstract]  # The other methods default to nothing.
        await rattler.install(records, prefix, cache_folder("packages"), reporter=reporter)
    except Exception as error:  # rattler's errors share no base class.
        raise EngineError(
            f"Couldn't fetch {package.name} from conda-forge: {str(error).strip()}\n"
            "Check the network and run the command again, or use a server of your own."
        ) from error
    return [record.file_name for record in records]

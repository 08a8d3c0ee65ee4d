"""Runs llama.cpp's server."""

from collections.abc import Iterator
from contextlib import contextmanager

from leadline.engine.base import Engine, Launch
from leadline.engine.process import HOST, reserve_server
from leadline.engine.programs import LLAMA_CPP, find_program


@contextmanager
def run_llama_cpp(launch: Launch) -> Iterator[Engine]:
    program = find_program(LLAMA_CPP, launch)
    launch.progress("Starting llama-server", 0, None)
    with reserve_server("llama-server", launch.gguf) as server:
        # By default four slots share one window, and two long requests then fail each other.
        command = [program.path, "--jinja", "--parallel", "1"]
        if launch.gguf:
            command += ["--model", str(launch.gguf), "--alias", launch.model]
        if launch.template:
            template = server.scratch / "template.jinja"
            template.write_bytes(launch.template.encode())
            command += ["--chat-template-file", str(template)]
        if launch.window:
            command += ["--ctx-size", str(launch.window)]
        if launch.threads:
            command += ["--threads", str(launch.threads)]
        if launch.kv_cache:
            command += ["--cache-type-k", launch.kv_cache, "--cache-type-v", launch.kv_cache]
        if program.cpu_only:
            # llama.cpp's own kernels are faster than the BLAS device that this build offers.
            command += ["--device", "none", "--flash-attn", "on"]
        # The last of a repeated flag wins, so the caller can change anything but the address.
        command += [*launch.arguments, "--host", HOST, "--port", str(server.port)]
        with server.run(command, program.environment, "/health") as pid:
            yield Engine(
                kind="llama.cpp",
                url=server.url,
                model=launch.model,
                log_path=server.log_path,
                pid=pid,
            )

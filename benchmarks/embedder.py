"""LoCoMo with `--embed-model`. A second real llama-server runs all-MiniLM-L6-v2."""

import json
from pathlib import Path

from benchmarks import locomo
from benchmarks.rig import LEADLINE, run_rig
from benchmarks.standin import CHAT, Json, exchange
from tests.support.embedder import run_embedder


def run(data: Path, family: str) -> Json:
    with run_embedder() as embedder:
        command = f"{LEADLINE} --upstream {embedder.url} --embed-model {embedder.model}"
        with run_rig(data, family, locomo.WINDOW, command) as rig:
            figures = locomo.run(rig, data / "locomo")
            messages = next(locomo.questions(min((data / "locomo").glob("*.json")))).messages
            body = json.dumps({"model": rig.model, "messages": messages}).encode()
            flags = json.loads(exchange(rig.url, CHAT, body)[1])["leadline"]["flags"]
    # Recall goes on without an embedder that fails, so show that this one didn't.
    return figures | {"flags": [flag["code"] for flag in flags]}

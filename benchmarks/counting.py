"""CPU time of counting with one vocabulary: python -m benchmarks.counting FILE.gguf"""

import base64
import json
import random
import sys
import sysconfig
import time
from pathlib import Path

from leadline.tokens.bound import Bound
from leadline.tokens.files import read_tokenizer
from leadline.tokens.vocabulary import Vocabulary


def timed(work):
    start = time.process_time()
    return work(), (time.process_time() - start) * 1000


def main(path):
    recipe, reading = timed(lambda: read_tokenizer(Path(path)).recipe())
    vocabulary, building = timed(lambda: Vocabulary(recipe))
    figures = {"read_ms": reading, "build_ms": building}
    modules = sorted(Path(sysconfig.get_path("stdlib"), "asyncio").glob("*.py"))
    code = "".join(module.read_text("utf-8") for module in modules)
    tokens, spent = timed(lambda: vocabulary.count(code))
    figures["unseen_100k_ms"] = spent * 100_000 / tokens
    figures["grown_100k_ms"] = timed(lambda: vocabulary.count(code + "pass"))[1] * 100_000 / tokens
    Bound().count("Its table is read first.")
    figures["bound_100k_ms"] = timed(lambda: Bound().count(code))[1] * 100_000 / tokens
    rng = random.Random(0)
    for size in (1, 4):
        text = base64.b64encode(rng.randbytes(size * 750_000)).decode()
        figures[f"base64_{size}mb_ms"] = timed(lambda text=text: vocabulary.count(text))[1]
    print(json.dumps({name: round(figure, 1) for name, figure in figures.items()}))


if __name__ == "__main__":
    main(sys.argv[1])

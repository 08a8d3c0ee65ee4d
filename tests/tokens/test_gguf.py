import random
import struct

import gguf
import pytest

from leadline.tokens.gguf import read_metadata
from leadline.tokens.vocabulary import Vocabulary
from tests.support.toy import save
from tests.tokens import small

VALUES = {"name": "浅瀬", "layers": 30, "scale": 0.5, "flag": True, "heads": [3, 0, 3]}


@pytest.fixture
def path(tmp_path):
    writer = gguf.GGUFWriter(tmp_path / "model.gguf", "llama")
    for key, value in (VALUES | small.metadata()).items():
        writer.add_key_value(key, value, gguf.GGUFValueType.get_type(value))
    save(writer)
    return tmp_path / "model.gguf"


def test_reads_what_the_reference_library_wrote(path):
    assert read_metadata(path) == {"general.architecture": "llama"} | VALUES | small.metadata()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "not a GGUF file"),
        (b"version https://git-lfs", "not a GGUF file"),
        (b"GGUF", "runs past"),
        (b"GGUF" + struct.pack("<IQQ", 1, 0, 0), "version is 1"),
        (b"GGUF" + struct.pack("<IQQ", 3, 0, 2**60), "more than 8,000,000 values"),
        (b"GGUF" + struct.pack("<IQQQ", 3, 0, 1, 2**63), "runs past"),
        (b"GGUF" + struct.pack("<IQQQcIIQ", 3, 0, 1, 1, b"k", 9, 9, 1), "value type 9"),
    ],
)
def test_a_damaged_file_is_refused_with_the_cause(path, content, cause):
    path.write_bytes(content)
    with pytest.raises(ValueError, match=cause) as caught:
        read_metadata(path)
    assert str(path) in str(caught.value)


def test_random_damage_gives_a_vocabulary_or_a_value_error(path):
    whole, rng, refused = path.read_bytes(), random.Random(0), 0
    for _ in range(600):
        damaged = bytearray(whole[: rng.choice([len(whole)] * 4 + [rng.randrange(1, len(whole))])])
        for _ in range(rng.randint(1, 3)):
            damaged[rng.randrange(len(damaged))] = rng.choice([0, 255, rng.randrange(256)])
        path.write_bytes(damaged)
        try:
            assert Vocabulary(read_metadata(path)).count("the 1234 é") > 0
        except ValueError:
            refused += 1
    assert 300 < refused < 600

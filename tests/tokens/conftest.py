import pytest

from leadline.tokens.gguf import read_metadata


@pytest.fixture(scope="module")
def metadata_of(test_data):
    return lambda name: read_metadata(test_data / "vocabularies" / f"ggml-vocab-{name}.gguf")

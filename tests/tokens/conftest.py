import pytest

from leadline.tokens.gguf import read_metadata


@pytest.fixture(scope="module")
def metadata_of(test_data):
    return lambda name: read_metadata(test_data / "vocabularies" / f"ggml-vocab-{name}.gguf")


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    """An empty cache folder, so that nothing has been learned yet."""
    monkeypatch.setenv("LEADLINE_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"

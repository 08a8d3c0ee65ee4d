"""Tokenizers that the user names, or that are on this machine."""

import json

import gguf
import pytest
from huggingface_hub import constants
from tokenizers import Tokenizer, Truncation, pre_tokenizers

from leadline.conversation import Unsupported, UpstreamError
from leadline.tokens import files
from leadline.tokens.recipe import gguf_keys
from tests.tokens import small
from tests.tokens.standin import Server, learn

TEXT = "the the the"
TOKENS = 3


class Mute(Server):
    async def render(self, request):
        return None

    async def count_text(self, text):
        raise Unsupported("It can't count.")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    return tmp_path


def write(path, encoding="utf-8"):
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".json":
        tokenizer = Tokenizer.from_str(gguf_keys(small.metadata()).recipe().spec)
        tokenizer.pre_tokenizer = pre_tokenizers.Split(" ", "merged_with_next")
        tokenizer.truncation = Truncation(2)  # Some publishers leave this on.
        path.write_text(tokenizer.to_str(), encoding)
    else:
        writer = gguf.GGUFWriter(path, "llama")
        for key, value in small.metadata().items():
            (writer.add_string if isinstance(value, str) else writer.add_array)(key, value)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.close()
    return path


@pytest.mark.parametrize("name", ["tokenizer.json", "weights.gguf"])
@pytest.mark.parametrize("by_folder", [False, True])
def test_a_named_file_or_folder_is_used(home, name, by_folder):
    path = write(home / "model" / name)
    (path.parent / "mmproj-f16.gguf").write_text("A projector has no vocabulary.")
    meter = learn(Mute(), tokenizer=str(path.parent if by_folder else path))
    assert meter.text(TEXT) == TOKENS and not meter.exact


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_that_an_editor_saved_is_read(home, encoding):
    assert files.read_vocabulary(write(home / "t.json", encoding)).count(TEXT) == TOKENS


def test_a_hub_name_is_taken_from_the_hubs_cache(home):
    write(home / "hub/models--acme--pilot/snapshots/abc/tokenizer.json")
    assert learn(Mute(), tokenizer="acme/pilot").text(TEXT) == TOKENS


@pytest.mark.parametrize(
    ("path", "name"),
    [
        ("hub/models--acme--Pilot-3B/snapshots/abc/tokenizer.json", "acme/Pilot-3B"),
        ("hub/models--quants--Pilot-3B-GGUF/snapshots/abc/p.gguf", "hf.co/quants/pilot-3b:Q4_K_M"),
        ("hub/models--acme--Pilot-3B/snapshots/abc/tokenizer.json", "koboldcpp/Pilot-3B.IQ3_XS"),
        (".lmstudio/models/quants/Pilot-3B-GGUF/Pilot-3B-Q8_0.gguf", "acme/pilot-3b"),
        (".lmstudio/models/quants/Pilot-3B-MLX-4bit/tokenizer.json", "pilot-3b@4bit"),
        ("weights/any.gguf", "{home}/weights/any.gguf"),
    ],
)
def test_a_model_on_this_machine_is_found_by_the_servers_name_for_it(home, path, name):
    write(home / path)
    assert learn(Mute(), names=(name.format(home=home),)).text(TEXT) == TOKENS


def test_lm_studios_moved_folders_are_followed(home):
    path = write(home / "disk/quants/pilot-3b/p.gguf")
    (home / ".lmstudio-home-pointer").write_text(f"{home / 'studio'}\n")
    (home / "studio").mkdir()
    (home / "studio/settings.json").write_text(json.dumps({"downloadsFolder": str(home / "disk")}))
    assert files.find(["pilot-3b"]) == path


@pytest.mark.parametrize("name", ["pilot-30b", "pilot-3b-coder", "default", "/no/such\0", "*", ""])
def test_another_models_files_are_not_taken(home, name):
    for folder in ("pilot-3b", "default"):
        write(home / f"hub/models--acme--{folder}/snapshots/abc/tokenizer.json")
    assert files.find([name]) is None


@pytest.mark.parametrize(
    ("content", "cause"),
    [(None, "no such file"), ("", "isn't a tokenizer.json"), ('{"a": 1}', "isn't a tokenizer")],
)
def test_a_named_file_that_is_no_tokenizer_gives_the_cause(home, content, cause):
    if content is not None:
        (home / "t.json").write_text(content)
    with pytest.raises(UpstreamError, match=cause):
        learn(Mute(), tokenizer=str(home / "t.json"))


def test_a_named_tokenizer_that_the_server_contradicts_is_not_used(home, caplog):
    class Dearer(Server):
        async def count_text(self, text):
            return len(text.encode()) * 2

    meter = learn(Dearer(), tokenizer=str(write(home / "weights.gguf")))
    assert meter.text(TEXT) > TOKENS and "doesn't count as m does" in caplog.text

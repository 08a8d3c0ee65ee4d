import asyncio
import socket

import click
import pytest
from click.testing import CliRunner
from yarl import URL

from leadline.cli.serving import with_upstreams
from leadline.cli.settings import guard_options, load_settings, proxy_options
from leadline.conversation import Unreachable
from leadline.proxy import ProxySettings
from tests.support.proxy import proxy_for


@pytest.fixture
def load(tmp_path):
    """The settings, or the error's text."""

    @click.command()
    @guard_options
    @proxy_options
    def command(**options):
        found.append(load_settings(options))

    def run(*flags, file="", **variables):
        path = tmp_path / "leadline.toml"
        path.write_bytes(file if isinstance(file, bytes) else file.encode())
        result = CliRunner().invoke(command, ["--config", str(path), *flags], env=variables)
        assert result.exit_code in (0, 2), result.exception
        return result.output if result.exit_code else found.pop()

    found = []
    return run


def test_with_nothing_set_the_defaults_hold(load):
    assert load() == ProxySettings()


def test_flags_beat_variables_which_beat_the_file(load):
    file = (
        "num_ctx = 1\nport = 1\nreply_reserve = 1\nrepair = true\nrecall = false\nno_think = true"
    )
    variables = {"LEADLINE_NUM_CTX": "2", "LEADLINE_PORT": "2", "LEADLINE_REPAIR": "false"}
    assert load("--num-ctx", "3", file=file, **variables) == ProxySettings(
        num_ctx=3, port=2, reply_reserve=1, repair=False, recall=False, no_think=True
    )


def test_lists_may_be_one_text(load):
    both = ("http://a:1", "http://b:2")
    assert load(LEADLINE_UPSTREAM="http://a:1, http://b:2").upstream == both
    assert load(file='upstream = "http://a:1"').upstream == both[:1]


def test_a_file_may_be_saved_as_people_do(load):
    file = '\ufeff\r\nNum-Ctx = "4096"\r\n\r\nPOLICY = "Strict"\r\n'
    file += '[Models."Qwen3:8B"]\r\nnum-ctx = 8192\r\n'
    settings = load(file=file)
    assert (settings.num_ctx, settings.policy) == (4096, "strict")
    assert settings.for_model("qwen3:8b").num_ctx == 8192


@pytest.mark.parametrize(
    ("file", "words"),
    [
        ("numctx = 1", "Did you mean num_ctx?"),
        ("[models.a]\npolcy = 'strict'", "Did you mean policy?"),
        ("[models.a]\nport = 1", "unknown key, 'port'"),
        ("[models.llama3.2]\nnum_ctx = 1", "in quotes"),
        ("policy = 'trim'", "Choose from: compact, strict, observe"),
        ("num_ctx = 0", "num_ctx"),
        ("num_ctx = 1\nnum-ctx = 2", "twice"),
        ("policy = strict", "not valid TOML"),
        ("port = 1".encode("utf-16"), "UTF-8"),
    ],
)
def test_a_bad_file_is_explained(load, file, words):
    assert words in load(file=file)


def test_an_unknown_variable_gets_a_suggestion(load):
    assert "Did you mean LEADLINE_UPSTREAM?" in load(LEADLINE_UPSTREAMS="x")


def test_servers_are_found_on_the_ports_given_and_leadline_is_not_one(llama_server):
    with socket.socket() as silent, proxy_for(llama_server.url) as other_leadline:
        silent.bind(("127.0.0.1", 0))
        ports = [silent.getsockname()[1], URL(other_leadline).port, URL(llama_server.url).port]
        assert asyncio.run(with_upstreams(ProxySettings(), ports)).upstream == (llama_server.url,)
        with pytest.raises(Unreachable, match="--engine"):
            asyncio.run(with_upstreams(ProxySettings(), ports[:2]))


def test_a_tokenizer_is_looked_for_beside_the_file_and_must_exist(load, tmp_path):
    (tmp_path / "words").mkdir()
    (tmp_path / "words/tokenizer.json").write_text("{}")
    settings = load(file='[models.pilot]\ntokenizer = "words"')
    assert settings.for_model("pilot").tokenizer == str(tmp_path / "words/tokenizer.json")
    assert settings.for_model("other").tokenizer is None
    assert "no such file" in load("--tokenizer", "lost/tokenizer.json")
    assert "holds neither" in load("--tokenizer", str(tmp_path))


def test_the_flags_for_quotes_documents_warming_and_recording(load):
    flags = ("--recall-tokens", "256", "--documents", "Refuse", "--no-warm", "--record", "chats")
    wanted = {"recall_tokens": 256, "documents": "refuse", "warm": False, "record": "chats"}
    assert load(*flags) == ProxySettings(**wanted)

import pytest

from leadline.doctor.findings import Passed, Unchecked
from leadline.doctor.variables import check_variables, service_settings, unit_settings


def check(own, server=None, version="0.24.0"):
    return list(check_variables({"here": own}, own, own if server is None else server, version))


@pytest.mark.parametrize(
    ("name", "fix"),
    [
        ("OLLAMA_NUM_CTX", "OLLAMA_CONTEXT_LENGTH"),
        ("OLLAMA_MAX_CONTEXT", "OLLAMA_CONTEXT_LENGTH"),
        ("ollama_keep_alive", "OLLAMA_KEEP_ALIVE"),
        ("OLLAMA_KEEPALIVE", "OLLAMA_KEEP_ALIVE"),
        ("OLLAMA_FLASH_ATTN", "OLLAMA_FLASH_ATTENTION"),
        ("OLLAMA_NUM_THREADS", "PARAMETER num_thread"),
        ("OLLAMA_NUM_GPU", "PARAMETER num_gpu"),
        ("OLLAMA_TOKEN", "Remove it"),
    ],
)
def test_an_unknown_variable_gets_its_right_name_and_its_value_stays_private(name, fix):
    [finding] = check({name: "s3cret"})
    assert finding.id == "unknown-variable" and fix in finding.fix
    assert "s3cret" not in repr(finding)


def test_known_names_and_clients_own_pass():
    names = ["HOST", "NUM_PARALLEL", "API_KEY", "API_BASE", "BASE_URL", "MODEL", "EMBED_MODEL"]
    [outcome] = check({f"OLLAMA_{name}": "2" for name in names} | {"LLAMA_ARG_FIT": "off"})
    assert isinstance(outcome, Passed)


def test_names_depend_on_the_version():
    old = {"OLLAMA_NEW_ENGINE": "1"}
    assert isinstance(check(old)[0], Passed)
    assert "does nothing" in check(old, version="0.33.0-rc2")[0].summary
    assert "newest that Leadline knows" in check(old, version="1.2.0")[0].summary


def test_a_variable_that_the_server_lacks_or_cannot_parse():
    [finding] = check({"OLLAMA_CONTEXT_LENGTH": "32768", "OLLAMA_HOST": "far"}, server={})
    assert finding.id == "variable-not-applied"
    [finding] = check({"OLLAMA_CONTEXT_LENGTH": "32k", "OLLAMA_NUM_PARALLEL": '"0"'})
    assert finding.id == "invalid-variable" and "32k" in finding.summary


def test_a_server_out_of_reach_is_not_called_fine():
    [outcome] = check_variables({"here": {}}, {}, None, "0.24.0")
    assert isinstance(outcome, Unchecked)


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_a_unit_with_its_overrides_and_files(tmp_path, encoding, newline):
    files = {
        "ollama.service": '[Service]\nEnvironment="PATH=/bin" "OLLAMA_NUM_PARALLEL=2"\n'
        f"# Environment=OLLAMA_OLD=1\nEnvironmentFile=-{tmp_path / 'extra'}\n"
        f"EnvironmentFile=-{tmp_path / 'missing'}\n",
        "extra": "# OLLAMA_NO=1\n\nOLLAMA_HOST='0.0.0.0:9999'\nOLLAMA_BROKEN=\"\n",
        "ollama.service.d/override.conf": "Environment = OLLAMA_NUM_CTX=8192 \\\n"
        "  OLLAMA_NUM_PARALLEL=4\n",
    }
    (tmp_path / "ollama.service.d").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text, encoding, newline=newline)
    units = unit_settings([str(tmp_path)])
    settings = service_settings(units, "http://localhost:9999")
    assert settings == {
        "OLLAMA_NUM_PARALLEL": "4",
        "OLLAMA_HOST": "0.0.0.0:9999",
        "OLLAMA_NUM_CTX": "8192",
    }
    assert service_settings(units, "http://localhost:11434") is None
    [finding] = check_variables(units, {}, settings, "0.24.0")
    assert finding.evidence["set_in"] == [str(tmp_path / "ollama.service.d" / "override.conf")]

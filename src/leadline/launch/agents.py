"""How each agent is pointed at Leadline for one run, without a change to the user's own files.

Each one is also told not to shorten its history, because Leadline recalls from what it is sent.
"""

import json
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from leadline.conversation import BadRequest, Json

# A local model may take many minutes to read a prompt. Agents expect a hosted one, and give up.
_PATIENCE_SECONDS = 3600
# An agent that is told of a window this large never shortens its history to fit it.
_ENDLESS_WINDOW = 100_000_000


@dataclass(frozen=True)
class Target:
    """What a command is pointed at."""

    url: str
    key: str
    model: str
    """It is empty for a command that chooses its own."""
    scratch: Path
    """A private folder that lasts as long as the run."""


@dataclass(frozen=True)
class Setup:
    arguments: list[str]
    variables: dict[str, str]


@dataclass(frozen=True)
class Agent:
    title: str
    head_tokens: int
    """About how large its system text and tools are, before the user adds any."""
    install: str
    set_up: Callable[[Target, Sequence[str]], Setup]


def set_up_command(target: Target, arguments: Sequence[str]) -> Setup:
    """The variables that the Ollama, OpenAI and Anthropic SDKs and LiteLLM read."""
    variables = {
        **dict.fromkeys(("OLLAMA_HOST", "OLLAMA_API_BASE", "ANTHROPIC_BASE_URL"), target.url),
        **dict.fromkeys(("OPENAI_BASE_URL", "OPENAI_API_BASE"), f"{target.url}/v1"),
        # The user's keys for hosted models are replaced, so that no local server sees them.
        **dict.fromkeys(("OLLAMA_API_KEY", "OPENAI_API_KEY"), target.key),
        **dict.fromkeys(("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"), target.key),
    }
    if target.model:
        variables |= dict.fromkeys(("OPENAI_MODEL", "ANTHROPIC_MODEL"), target.model)
    return Setup(list(arguments), variables)


def _claude(target: Target, arguments: Sequence[str]) -> Setup:
    tiers = ("FABLE", "OPUS", "SONNET", "HAIKU")
    clouds = ("BEDROCK", "VERTEX", "FOUNDRY", "MANTLE", "ANTHROPIC_AWS", "GATEWAY")
    timeouts = (
        "API_TIMEOUT_MS",
        "CLAUDE_STREAM_IDLE_TIMEOUT_MS",
        "CLAUDE_STREAM_FIRST_BYTE_TIMEOUT_MS",
    )
    variables = {
        "ANTHROPIC_BASE_URL": target.url,
        "ANTHROPIC_AUTH_TOKEN": target.key,
        "ANTHROPIC_API_KEY": "",
        **{f"CLAUDE_CODE_USE_{cloud}": "" for cloud in clouds},
        "ANTHROPIC_MODEL": target.model,
        "ANTHROPIC_SMALL_FAST_MODEL": target.model,
        "CLAUDE_CODE_SUBAGENT_MODEL": target.model,
        **{f"ANTHROPIC_DEFAULT_{tier}_MODEL": target.model for tier in tiers},
        "DISABLE_AUTO_COMPACT": "1",
        "CLAUDE_CODE_MAX_CONTEXT_TOKENS": str(_ENDLESS_WINDOW),
        # This line opens the system text and changes, so the server would read everything again.
        "CLAUDE_CODE_ATTRIBUTION_HEADER": "0",
        **dict.fromkeys(timeouts, str(_PATIENCE_SECONDS * 1000)),
    }
    # The `env` of the user's settings.json beats real variables, and `--settings` beats that.
    # Claude Code reads only one `--settings`, so the user's own is taken into ours.
    theirs, others = _take_claude_settings(arguments)
    settings = _merged(theirs, {"env": variables})
    path = target.scratch / "settings.json"
    path.write_text(json.dumps(settings))
    # Only Anthropic's servers can run WebSearch.
    return Setup(["--disallowed-tools=WebSearch", "--settings", str(path), *others], variables)


def _take_claude_settings(arguments: Sequence[str]) -> tuple[Json, list[str]]:
    """What `--settings` gives, which is JSON or the name of a file, and the other arguments."""
    text, others, words = "{}", [], iter(arguments)
    for word in words:
        flag, equals, value = word.partition("=")
        if flag == "--settings":
            text = value if equals else next(words, "")
        else:
            others += [word, *words] if word == "--" else [word]
    try:
        if not text.lstrip().startswith("{"):
            text = Path(text).read_text("utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise BadRequest(f"Can't read Claude Code's --settings: {error}") from error
    return _json_object(text, "Claude Code's --settings"), others


def _codex(target: Target, arguments: Sequence[str]) -> Setup:
    settings = {
        "model": target.model,
        "review_model": target.model,
        "model_provider": "leadline",
        "model_providers.leadline.name": "Leadline",
        "model_providers.leadline.base_url": f"{target.url}/v1",
        "model_providers.leadline.env_key": "CODEX_LEADLINE_KEY",
        "model_providers.leadline.stream_idle_timeout_ms": _PATIENCE_SECONDS * 1000,
        "model_context_window": _ENDLESS_WINDOW,
        "model_auto_compact_token_limit": _ENDLESS_WINDOW,
        "web_search": "disabled",  # Only OpenAI's servers can run it.
    }
    flags = [
        word
        for name, value in settings.items()
        for word in ("-c", f"{name}={json.dumps(value, ensure_ascii=False)}")
    ]
    return Setup([*flags, *arguments], {"CODEX_LEADLINE_KEY": target.key})


def _opencode(target: Target, arguments: Sequence[str]) -> Setup:
    model = f"leadline/{target.model}"
    options = {
        "baseURL": f"{target.url}/v1",
        "apiKey": target.key,
        "headerTimeout": _PATIENCE_SECONDS * 1000,
        "chunkTimeout": _PATIENCE_SECONDS * 1000,
    }
    provider = {
        "name": "Leadline",
        "npm": "@ai-sdk/openai-compatible",
        "options": options,
        "models": {target.model: {}},
    }
    theirs = os.environ.get("OPENCODE_CONFIG_CONTENT") or "{}"
    roles = ("build", "plan", "general", "explore", "title", "summary", "compaction")
    settings = {
        "model": model,
        "small_model": model,
        "agent": {role: {"model": model} for role in roles},
        "provider": {"leadline": provider},
        # Without this, an agent of the user's own that is tied to a hosted model would call that.
        "enabled_providers": ["leadline"],
        "compaction": {"auto": False, "prune": False},
    }
    settings = _merged(_json_object(theirs, "OPENCODE_CONFIG_CONTENT"), settings)
    return Setup(list(arguments), {"OPENCODE_CONFIG_CONTENT": json.dumps(settings)})


def _aider(target: Target, arguments: Sequence[str]) -> Setup:
    # As an Ollama client, aider would ask for a new window with each request, and so for a reload.
    # These are flags because aider lets a .env file replace variables.
    flags = [
        *(f"--{role}=openai/{target.model}" for role in ("model", "weak-model", "editor-model")),
        f"--openai-api-base={target.url}/v1",
        f"--set-env=OPENAI_BASE_URL={target.url}/v1",
        f"--max-chat-history-tokens={_ENDLESS_WINDOW}",
        f"--timeout={_PATIENCE_SECONDS}",
        "--no-show-model-warnings",
    ]
    return Setup([*flags, *arguments], {"AIDER_OPENAI_API_KEY": target.key})


def _json_object(text: str, source: str) -> Json:
    try:
        return msgspec.json.decode(text, type=Json)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise BadRequest(f"{source} must be a JSON object, with no comments: {error}") from error


def _merged(theirs: object, ours: Json) -> Json:
    """The user's settings, with ours laid over them at every depth."""
    kept = theirs if isinstance(theirs, dict) else {}
    return kept | {
        name: _merged(kept.get(name), value) if isinstance(value, dict) else value
        for name, value in ours.items()
    }


AGENTS = {
    "claude": Agent("Claude Code", 13_500, "npm install -g @anthropic-ai/claude-code", _claude),
    "codex": Agent("Codex", 10_500, "npm install -g @openai/codex", _codex),
    "opencode": Agent("opencode", 7_500, "npm install -g opencode-ai", _opencode),
    "aider": Agent("aider", 2_500, "uv tool install --python 3.12 aider-chat", _aider),
}

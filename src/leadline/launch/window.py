"""Whether a window holds an agent's system text and tools, which are never cut."""

from leadline.launch.agents import Agent
from leadline.launch.running import Served

# These are shares of the window. Past the first there is little room for work. Past the second
# there is none, because up to a quarter is kept for the reply.
_CRAMPED_SHARE = 1 / 2
_FULL_SHARE = 3 / 4
# A window that Leadline chooses is at least this many times the system text and tools.
_ROOMY_FACTOR = 2.4

_HOW_TO_RAISE = {
    "ollama": "Give Leadline --num-ctx {size}.",
    "llamacpp": "Start llama-server with -c {size} -np 1.",
    "vllm": "Start vLLM with --max-model-len {size}.",
}


def is_cramped(agent: Agent, model: Served) -> bool:
    return _share(agent, model) > _CRAMPED_SHARE


def is_full(agent: Agent, model: Served) -> bool:
    return _share(agent, model) > _FULL_SHARE


def roomy_window(agent: Agent) -> int:
    """A power of two, as windows usually are."""
    return 1 << int(agent.head_tokens * _ROOMY_FACTOR).bit_length()


def can_be_raised(model: Served) -> bool:
    """Only Ollama lets a request choose the window."""
    return model.owned_by.lower() == "ollama"


def complaint(agent: Agent, model: Served, asked: int | None) -> str:
    """What is wrong with a cramped window, and what to do. `asked` is Leadline's `num_ctx`."""
    how = _HOW_TO_RAISE.get(model.owned_by.lower(), "Load the model with a window of {size}.")
    if can_be_raised(model) and (asked or 0) > (model.context_length or 0):
        how = "This model was trained for no more, so choose one that can take {size}."
    return (
        f"{agent.title}'s system text and tools take about {agent.head_tokens:,} tokens, and the "
        f"window of {model.id} is {model.context_length:,}. {how.format(size=roomy_window(agent))}"
    )


def _share(agent: Agent, model: Served) -> float:
    return agent.head_tokens / model.context_length if model.context_length else 0

"""How models' names are compared."""


def full_name(name: str) -> str:
    """A name in the form in which it is compared, for any server.

    Case doesn't matter, and the default registry and tag may be left out, as Ollama's clients do.
    """
    name = name.lower().removeprefix("registry.ollama.ai/").removeprefix("library/")
    return name if ":" in name.rpartition("/")[2] else f"{name}:latest"

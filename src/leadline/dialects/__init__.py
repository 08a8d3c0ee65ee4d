"""The protocols that clients speak. Nothing here does I/O."""

from leadline.dialects.base import Dialect
from leadline.dialects.ollama import OllamaChat, OllamaGenerate
from leadline.dialects.openai import OpenAIChat, OpenAICompletion

DIALECTS: dict[str, type[Dialect]] = {
    dialect.route: dialect for dialect in (OllamaChat, OllamaGenerate, OpenAIChat, OpenAICompletion)
}

__all__ = ["DIALECTS", "Dialect"]

"""The protocols that clients speak. Nothing here does I/O."""

from leadline.dialects.anthropic import AnthropicMessages
from leadline.dialects.base import Dialect
from leadline.dialects.ollama import OllamaChat, OllamaGenerate
from leadline.dialects.openai import OpenAIChat, OpenAICompletion
from leadline.dialects.responses import OpenAIResponses

DIALECTS: dict[str, type[Dialect]] = {
    dialect.route: dialect
    for dialect in (
        OllamaChat,
        OllamaGenerate,
        OpenAIChat,
        OpenAICompletion,
        OpenAIResponses,
        AnthropicMessages,
    )
}

__all__ = ["DIALECTS", "Dialect"]

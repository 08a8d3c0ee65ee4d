"""The official SDKs behind one interface. Each keeps its history as its own users would."""

import base64
import json
from dataclasses import dataclass

import anthropic
import ollama
import openai

FUNCTION = {
    "name": "weather",
    "description": "Today's weather.",
    "parameters": {"type": "object", "properties": {"city": {"type": "string"}}},
}


@dataclass
class Answer:
    text: str
    thinking: str
    calls: list[tuple[str, dict]]
    cut: bool
    prompt_tokens: int
    receipt: dict | None
    """The last one that the reply carried."""


class Sdk:
    """`ask` adds a user turn, `give` answers the last reply's calls, and `send` does neither."""

    def __init__(self, url, model, *, stream, headers=None, max_tokens=200):
        self.model, self.stream, self.max_tokens = model, stream, max_tokens
        self.history, self.call_ids = [], []
        self.client = self.connect(url, headers)

    def ask(self, text, image=None, **fields):
        turn = {"role": "user", "content": text}
        self.history.append(
            turn | (self.image(text, base64.b64encode(image).decode()) if image else {})
        )
        return self.send(**fields)

    def give(self, result, **fields):
        self.history += self.results(result)
        return self.send(**fields)


class Ollama(Sdk):
    def connect(self, url, headers):
        # The SDK drops fields that it doesn't know, so the receipt is read off the wire.
        def listen(response):
            self.lines = response.read().splitlines() if response.is_success else []

        return ollama.Client(url, headers=headers, event_hooks={"response": [listen]})

    def image(self, text, data):
        return {"images": [data]}

    def results(self, result):
        return [{"role": "tool", "content": result, "tool_name": name} for name in self.call_ids]

    def send(self, tools=False, schema=None, think=None):
        reply = self.client.chat(
            self.model,
            self.history,
            tools=[{"type": "function", "function": FUNCTION}] if tools else None,
            format=schema,
            think=think,
            stream=self.stream,
            options={"temperature": 0, "num_predict": self.max_tokens},
        )
        parts = list(reply) if self.stream else [reply]
        message = ollama.Message(
            role="assistant",
            content="".join(part.message.content or "" for part in parts),
            thinking="".join(part.message.thinking or "" for part in parts),
            tool_calls=[call for part in parts for call in part.message.tool_calls or ()],
        )
        self.history.append(message)
        calls = [(call.function.name, call.function.arguments) for call in message.tool_calls]
        self.call_ids = [name for name, _ in calls]
        return self.answer(message.content, message.thinking, calls, parts[-1])

    def answer(self, text, thinking, calls, last):
        receipt = json.loads(self.lines[-1]).get("leadline")
        cut = last.done_reason == "length"
        return Answer(text, thinking, calls, cut, last.prompt_eval_count, receipt)


class OllamaGenerate(Ollama):
    def send(self):
        options = {"temperature": 0, "num_predict": self.max_tokens}
        prompt = self.history[-1]["content"]
        reply = self.client.generate(self.model, prompt, stream=self.stream, options=options)
        parts = list(reply) if self.stream else [reply]
        return self.answer("".join(part.response for part in parts), "", [], parts[-1])


class OpenAI(Sdk):
    def connect(self, url, headers):
        return openai.OpenAI(
            base_url=f"{url}/v1", api_key="-", default_headers=headers, max_retries=0
        )


class Chat(OpenAI):
    def image(self, text, data):
        image = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{data}"}}
        return {"content": [image, {"type": "text", "text": text}]}

    def results(self, result):
        return [{"role": "tool", "content": result, "tool_call_id": id} for id in self.call_ids]

    def send(self, tools=False, schema=None, think=None, extra=None):
        shape = {"type": "json_schema", "json_schema": {"name": "reply", "schema": schema}}
        fields = {
            "model": self.model,
            "messages": self.history,
            "temperature": 0,
            "max_completion_tokens": self.max_tokens,
            "tools": [{"type": "function", "function": FUNCTION}] if tools else openai.omit,
            "response_format": shape if schema else openai.omit,
            "reasoning_effort": "high" if think else openai.omit,
            "extra_body": extra,
        }
        if self.stream:
            usage = {"include_usage": True}
            with self.client.chat.completions.stream(**fields, stream_options=usage) as stream:
                carriers = [event.chunk for event in stream if event.type == "chunk"]
                reply = stream.current_completion_snapshot
        else:
            carriers = [reply := self.client.chat.completions.create(**fields)]
        message = reply.choices[0].message
        self.history.append(message.to_dict())
        made = message.tool_calls or []
        self.call_ids = [call.id for call in made]
        return Answer(
            message.content or "",
            getattr(message, "reasoning_content", None) or getattr(message, "reasoning", "") or "",
            [(call.function.name, json.loads(call.function.arguments)) for call in made],
            reply.choices[0].finish_reason == "length",
            reply.usage and reply.usage.prompt_tokens,
            last_receipt(carriers),
        )


class Completions(OpenAI):
    def send(self):
        reply = self.client.completions.create(
            model=self.model,
            prompt=self.history[-1]["content"],
            temperature=0,
            max_tokens=self.max_tokens,
            stream=self.stream,
            stream_options={"include_usage": True} if self.stream else openai.omit,
        )
        parts = list(reply) if self.stream else [reply]
        choices = [choice for part in parts for choice in part.choices]
        text = "".join(choice.text for choice in choices)
        cut = choices[-1].finish_reason == "length"
        return Answer(text, "", [], cut, parts[-1].usage.prompt_tokens, last_receipt(parts))


class Responses(OpenAI):
    def image(self, text, data):
        image = {"type": "input_image", "image_url": f"data:image/png;base64,{data}"}
        return {"content": [image, {"type": "input_text", "text": text}]}

    def results(self, result):
        kind = "function_call_output"
        return [{"type": kind, "output": result, "call_id": id} for id in self.call_ids]

    def send(self, tools=False, schema=None, think=None, extra=None):
        shape = {"type": "json_schema", "name": "reply", "schema": schema}
        fields = {
            "model": self.model,
            "input": self.history,
            "temperature": 0,
            "max_output_tokens": self.max_tokens,
            "tools": [{"type": "function"} | FUNCTION] if tools else openai.omit,
            "text": {"format": shape} if schema else openai.omit,
            "reasoning": {"effort": "high"} if think else openai.omit,
            "extra_body": extra,
        }
        if self.stream:
            with self.client.responses.stream(**fields) as stream:
                events = list(stream)
            reply = events[-1].response
            deltas = [event.delta for event in events if event.type == "response.output_text.delta"]
            assert "".join(deltas) == reply.output_text
        else:
            reply = self.client.responses.create(**fields)
        self.history += reply.output
        made = [item for item in reply.output if item.type == "function_call"]
        self.call_ids = [call.call_id for call in made]
        return Answer(
            reply.output_text,
            "".join(item.summary[0].text for item in reply.output if item.type == "reasoning"),
            [(call.name, json.loads(call.arguments)) for call in made],
            reply.status == "incomplete",
            reply.usage.input_tokens,
            last_receipt([reply]),
        )


class Anthropic(Sdk):
    def connect(self, url, headers):
        return anthropic.Anthropic(
            base_url=url, api_key="-", default_headers=headers, max_retries=0
        )

    def image(self, text, data):
        source = {"type": "base64", "media_type": "image/png", "data": data}
        return {"content": [{"type": "image", "source": source}, {"type": "text", "text": text}]}

    def results(self, result):
        blocks = [
            {"type": "tool_result", "tool_use_id": id, "content": result} for id in self.call_ids
        ]
        return [{"role": "user", "content": blocks}]

    def send(self, tools=False, schema=None, think=None, extra=None):
        tool = {"name": FUNCTION["name"], "description": FUNCTION["description"]}
        shape = {"type": "json_schema", "schema": schema}
        fields = {
            "model": self.model,
            "messages": self.history,
            "max_tokens": self.max_tokens,
            "tools": [tool | {"input_schema": FUNCTION["parameters"]}] if tools else anthropic.omit,
            "output_config": {"format": shape} if schema else anthropic.omit,
            "thinking": {"type": "adaptive"} if think else anthropic.omit,
            "extra_body": {"temperature": 0} | (extra or {}),
        }
        if self.stream:
            with self.client.messages.stream(**fields) as stream:
                events = [event for event in stream if event.type == "message_delta"]
                reply = stream.get_final_message()
        else:
            events, reply = [], self.client.messages.create(**fields)
        self.history.append({"role": "assistant", "content": reply.content})
        made = [block for block in reply.content if block.type == "tool_use"]
        self.call_ids = [call.id for call in made]
        return Answer(
            "".join(block.text for block in reply.content if block.type == "text"),
            "".join(block.thinking for block in reply.content if block.type == "thinking"),
            [(call.name, call.input) for call in made],
            reply.stop_reason == "max_tokens",
            reply.usage.input_tokens + reply.usage.cache_read_input_tokens,
            last_receipt([reply, *events]),
        )


def last_receipt(carriers):
    return next((c.leadline for c in reversed(carriers) if hasattr(c, "leadline")), None)


CHATS = [Ollama, Chat, Responses, Anthropic]

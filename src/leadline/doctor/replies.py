"""Experiments on single replies: thinking that leaves no answer, tools, and the prompt cache."""

import time

from leadline.conversation import Json, Message, UpstreamError
from leadline.dialects.base import function_tool
from leadline.doctor.findings import Finding, Outcome, Passed, Unchecked
from leadline.doctor.subject import Subject, filler

_QUESTION = [Message("user", "What is 17 + 25? Answer with the number alone.")]
_SHORT_REPLY = 128
"""A cap of the kind that clients put on titles, labels and completions."""
_CACHED_WORDS = 2048
"""Longer than most sliding windows, since servers fail to reuse a cache only once it has slid."""
_TOO_QUICK = 0.05
_TOO_QUICK_BY_CLOCK = 0.5
"""Where the server doesn't time its reading, the cost of any call would hide a shorter one."""


async def check_thinking(subject: Subject) -> Outcome:
    cap = min(_SHORT_REPLY, subject.model.window // 4 + 1)
    reply, usage = await subject.ask(_QUESTION, max_tokens=cap)
    evidence: Json = {"max_tokens": cap, "reply_tokens": usage.reply_tokens}
    if reply.text.strip():
        return Passed("thinking", f"A short question is answered within {cap} tokens.", evidence)
    if not reply.thinking:
        return Unchecked("thinking", "The model gave neither an answer nor any thinking.")
    unthinking, _ = await subject.ask(_QUESTION, max_tokens=cap, think=False)
    evidence["answers_without_thinking"] = helps = bool(unthinking.text.strip())
    fix = "Give it more tokens. Turning thinking off doesn't help with this model."
    if helps:
        switch = subject.manual.thinking_off
        fix = f"Give it more tokens, send {switch}, or use `leadline serve --no-think`."
    summary = f"With max_tokens {cap}, the reply is all thinking: its text is empty, with no error."
    return Finding("thinking-only-reply", "warning", summary, evidence, fix)


async def check_tools(subject: Subject) -> Outcome:
    """A tool with a long description must make the prompt longer by at least that."""
    words = 32
    tools = [function_tool("sound_depth", filler(words), None)]
    fix = "If you need tools, use a model whose template renders them"
    flags = subject.manual.other_template
    fix += f", or give it one with {flags}." if flags else "."
    _, bare = await subject.ask(_QUESTION)
    try:
        _, listed = await subject.ask(_QUESTION, tools=tools)
    except UpstreamError as error:
        if "tool" not in str(error).lower():
            raise
        summary = "Requests with tools are refused."
        return Finding("template-without-tools", "info", summary, {"refusal": str(error)}, fix)
    evidence = {"tokens_without": bare.prompt_tokens, "tokens_with_a_tool": listed.prompt_tokens}
    if listed.prompt_tokens >= bare.prompt_tokens + words:
        return Passed("tools", "Tool definitions reach the model.", evidence)
    summary = "Tool definitions are accepted, and left out of the prompt."
    return Finding("template-without-tools", "error", summary, evidence, fix)


async def check_prompt_cache(subject: Subject) -> Outcome:
    """Sends a chat, then its next two turns. One reuse is enough, as timings are noisy."""
    chat = [Message("user", filler(min(_CACHED_WORDS, subject.model.window // 2)))]
    while await subject.count(chat) > subject.model.window * 0.6 and len(chat[0].text) > 8:
        chat = [Message("user", chat[0].text[: len(chat[0].text) * 3 // 4])]
    seconds, cached, tokens = [], [], 0
    for _ in range(3):
        start = time.perf_counter()
        reply, usage = await subject.ask(chat)
        seconds.append(round(usage.prefill_seconds or time.perf_counter() - start, 3))
        cached.append(usage.cached_tokens)
        tokens = tokens or usage.prompt_tokens
        chat += [Message("assistant", reply.text or "Yes."), Message("user", "Go on.")]
    first, again = seconds[0], min(seconds[1:])
    evidence: Json = {"prompt_tokens": tokens, "first_seconds": first, "next_turn_seconds": again}
    if counts := [number for number in cached[1:] if number is not None]:
        evidence["cached_tokens"] = max(counts)
        reused = max(counts) > tokens / 2
        seen = f"The next turn of a chat reused {min(max(counts), tokens):,} of {tokens:,} tokens."
    elif first < (_TOO_QUICK if usage.prefill_seconds else _TOO_QUICK_BY_CLOCK):
        reason = "The server reports no cached tokens, and reads prompts too fast to time."
        return Unchecked("prompt-cache", reason)
    else:
        reused = again < first / 2
        seen = f"A chat took {first:.2f} s to read, and its next turn {again:.2f} s."
    if reused:
        return Passed("prompt-cache", seen, evidence)
    fix = "Other clients may be taking the slot: add slots, or run doctor again when it is idle."
    fix = f"{subject.manual.prompt_cache} {fix}".lstrip()
    summary = f"The prompt cache isn't reused, so every turn is read from its start. {seen}"
    return Finding("prompt-cache-not-reused", "warning", summary, evidence, fix)

"""Which requests are about a document, and which of those need all of it."""

import gzip
import json
import os
from pathlib import Path

import pytest

from leadline.conversation import Message, Request, ToolCall
from leadline.demo.story import QUESTIONS, conversation
from leadline.dialects import DIALECTS
from leadline.fit.document import find, with_sources_in_turn
from leadline.fit.document.instruction import split
from leadline.fit.document.outline import sections_asked
from tests.reading.documents import lease

LEASE = lease()
CODE = "\n\n".join(f"def step_{n}(value):\n    return value * {n}" for n in range(300))
ABOUT_ALL = [
    "Summarise this document.",
    "List every obligation about patents",
    "What does it say about the garden?",
    "What are the risks?",
    "Can you explain this to a child?",
    "How many sections are there?",
    "Summarise it in 5 bullet points.",
    "Worum geht es hier?",
    "Traduis ce texte en français.",
    "О чём этот текст?",
    "请总结这份文件。",
    "Tiivistä tämä suomeksi.",
    "Συνόψισε το κείμενο.",
]
LOOKUPS = ["How long is the boiler warranty?", "Tell me the boiler warranty.", "what is rule R3b"]


def count(text):
    return len(text) // 4


def found(*texts, system=None, kind="chat"):
    """The document in a chat whose texts are the user's and the assistant's in turn."""
    messages = [Message(("user", "assistant")[n % 2], t) for n, t in enumerate(texts) if t]
    return found_in([Message("system", system)] * bool(system) + messages, kind)


def found_in(messages, kind="chat", room=800, tools=()):
    request = Request(model="m", messages=messages, kind=kind, tools=tools)
    short = Request(model="m", messages=[m for m in messages if count(m.text) < room])
    return find(request, short, [count(m.text) for m in messages], room)


@pytest.mark.parametrize(
    "layout",
    ["{d}\n\n{i}", "{i}\n\n{d}", "{i}\n{d}", "<file>\n{d}\n</file>\n{i}", '{i}\n"""\n{d}\n"""'],
)
def test_the_instruction_is_found_and_only_a_lookup_is_not_read_whole(layout):
    for instruction in ABOUT_ALL + LOOKUPS:
        document = found(layout.format(d=LEASE, i=instruction))
        assert document.instruction == instruction
        assert LEASE in document.text
        assert document.whole == (instruction in ABOUT_ALL), instruction


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("Here is my lease:\n\n", "\n\nTranslate it into French."),
        ("Audit the records and list whatever looks wrong.\n", "\nWhat should we check next?"),
        ("Translate this.\n\nPlease keep the layout of the text below:\n\n", ""),
        ("", "\n\nAnswer these questions:\n1. Who pays?\n2. When does it end?"),
        ("", "\n\nPlease rewrite this so that\na child can follow it."),
    ],
)
@pytest.mark.parametrize("material", [LEASE, CODE], ids=["prose", "code"])
def test_an_instruction_may_have_several_lines_and_stand_at_both_ends(before, after, material):
    parted = split(before + material + after)
    assert (parted.before, parted.material, parted.after) == (before, material, after)


@pytest.mark.parametrize("material", [LEASE, CODE, f"# A Lease\n\n{LEASE}"], ids=["a", "b", "c"])
def test_a_paste_with_no_instruction_loses_no_line(material):
    assert found(material, system="Translate what you are given.").text == material
    assert found(material).text == material


@pytest.mark.parametrize(
    ("instruction", "whole"),
    [
        ("Was steht hier über den Garten?", True),
        ("Prüfe den Kessel.", True),
        ("Wie lange gilt die Garantie für den Kessel?", False),
    ],
)
def test_small_words_that_meet_by_chance_make_no_lookup(instruction, whole):
    blocks = [f"Der Mieter pflegt den Garten im Jahr {year}. " * 6 for year in range(60)]
    blocks[20] += "Hier steht nichts über den Garten. Prüfe den Kessel."
    blocks[40] += "Die Garantie für den Kessel gilt elf Jahre."
    document = found("\n\n".join([*blocks, instruction]))
    assert (document.instruction, document.whole) == (instruction, whole)


def test_a_documents_own_last_question_is_translated_with_it():
    assert split(f"Translate this.\n\n{LEASE}\n\nAny questions?").material.endswith("questions?")


@pytest.mark.parametrize("reply", ["", "I have it."])
def test_an_attachment_is_read_for_the_question_that_follows_it(reply):
    document = found(LEASE, reply, "Kerro mitä tässä sanotaan")
    assert (document.text, document.whole) == (LEASE, True)
    assert not found(LEASE, reply, LOOKUPS[0]).whole


@pytest.mark.parametrize("question", QUESTIONS, ids=lambda question: question.answer)
def test_the_demos_questions_are_lookups(question):
    assert not found_in([*conversation(8192, count), Message("user", question.text)]).whole


def test_an_answer_that_lies_in_an_earlier_turn_is_a_lookup():
    assert not found(
        "The password is marigold.", "OK.", LEASE, "OK.", "What is the password?"
    ).whole


@pytest.mark.parametrize(
    ("later", "read"),
    [
        ("Now list every rule.", True),
        ("Übersetze das ganze Dokument.", True),
        ("What is the document's tone?", True),
        ("Thanks. Please explain the whole document.", True),
        ("Thanks!", False),
        ("Thanks for all the help.", False),
        ("Kiitos", False),
        ("Make it shorter.", False),
        ("Translate that into French.", False),
        ("What is the capital of Peru?", False),
    ],
)
def test_a_later_turn_gets_a_new_reading_only_if_it_asks_about_all(later, read):
    document = found(f"{LEASE}\n\nSummarise this.", "It is a lease with many rules. " * 9, later)
    assert bool(document and document.whole) == read


@pytest.mark.parametrize(
    ("instruction", "first", "after"),
    [
        ("Translate section 4 into French.", "4. Patents", "5. Keys"),
        ("Fasse Abschnitt 2 zusammen", "2. Rent", "3. Repairs"),
        ("翻译第四章", "4. Patents", "5. Keys"),
        ("Explain sections 2 to 4", "2. Rent", "5. Keys"),
        ("Rewrite the section on pets", "7. Pets", "8. Parking"),
    ],
)
def test_a_section_that_is_asked_for_is_all_that_is_read(instruction, first, after):
    document = found(f"{LEASE}\n\nSummarise this.", "It is a lease.", instruction)
    assert document.whole and document.text == LEASE[LEASE.index(first) : LEASE.index(after)]


def test_a_section_holds_its_subsections():
    text = "# One\n\na\n\n## Setup\n\nb\n\n### More\n\nc\n\n## Use\n\nd"
    assert sections_asked('Translate "Setup".', text) == ["## Setup\n\nb\n\n### More\n\nc\n\n"]


def test_an_agents_output_and_task_are_not_read():
    system = "Reply with exactly ONE command:\n```bash\nls\n```"
    assert not found(f"{LEASE}\n\nSummarise this.", system=system).whole
    assert not found("Summarise it all.", "```bash\ncat lease\n```", LEASE, system=system)
    assert not found(
        "Summarise it all.", "```bash\ncat lease\n```", f"<output>\n{LEASE}\n</output>"
    )
    assert not found("Summarise it all.", "```bash\ncat lease\n```", LEASE).whole
    rules = Message("user", f"<system-reminder>\n{LEASE}\n</system-reminder>\nList the files.")
    assert not found_in([rules], tools=[{}]).whole
    assert found_in([Message("user", f"{LEASE}\n\nSummarise this.")], tools=[{}]).whole
    call = Message("assistant", calls=(ToolCall("read", "{}", "1"),))
    steps = [Message("user", "Summarise it."), call, Message("tool", LEASE, call_id="1")]
    assert not found_in(steps)
    assert not found_in([*steps, Message("user", "Now list every rule in the document.")])


@pytest.mark.parametrize("form", ["file listing", "SEARCH/REPLACE block", "unified diff"])
def test_files_for_a_client_that_applies_edits_are_not_read_in_parts(form):
    system = f"Give each change as a {form}:\n```\npath\n```"
    files = f"I added these files:\n\napp.py\n```\n{CODE}\n```"
    document = found(files, "OK.", "Return the entire file, with a greeting.", system=system)
    assert not (document and document.whole)


def test_a_chat_windows_request_for_a_title_is_one_call():
    chat = f"<chat_history>\nUSER: {LEASE}\nASSISTANT: Done.\n</chat_history>"
    assert not found(f"Generate a title that summarises the chat.\n{chat}").whole
    assert found(f"Summarise the chat.\n{chat}").whole
    assert found_in(
        [Message("user", f"Sum up:\n<document>\n{LEASE}\n</document>")], tools=[{}]
    ).whole


def test_no_request_of_a_real_agent_run_is_read():
    if not (data := os.environ.get("LEADLINE_TEST_DATA")):
        pytest.skip("LEADLINE_TEST_DATA is not set")
    asked = 0
    for path in Path(data, "agent-runs").glob("*.jsonl.gz"):
        for line in gzip.decompress(path.read_bytes()).splitlines():
            body = {"messages": json.loads(line)["messages"]}
            messages = DIALECTS["/v1/chat/completions"].decode(body).messages
            for end in (n + 1 for n, message in enumerate(messages) if message.role == "user"):
                document = found_in(messages[:end])
                assert not (document and document.whole)
                asked += 1
    assert asked > 500


@pytest.mark.parametrize(
    ("start", "end"),
    [
        ("", "\n\nSummarise the text above.\nSummary:"),
        ("", "\n\nSummary:"),
        ("<|im_start|>user\nTranslate this:\n\n", "<|im_end|>\n<|im_start|>assistant\n"),
        ("[INST] ", "\n\nWhat is this about? [/INST]"),
    ],
)
def test_a_raw_prompt_keeps_its_frame(start, end):
    document = found(start + LEASE + end, kind="raw")
    assert (document.frame.start, document.text, document.frame.end) == (start, LEASE, end)


@pytest.mark.parametrize(
    "prompt",
    [LEASE, CODE, "Play Ann.\n" + "Bob: Can you list them all?\nAnn: No.\n" * 200 + "Ann:"],
    ids=["story", "code", "transcript"],
)
def test_a_raw_prompt_to_be_continued_is_no_document(prompt):
    assert not found(prompt, kind="raw")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ('Cite like <source id="1">.\n<context>\n', "\n</context>\nBe brief."),
        ("Be brief.\nContext:\n[CONTEXT 0]:\n", "\n[END CONTEXT 0]\nBe brief."),
        ("Be brief.\nUse the following context.\n-----\n", "\n-----\nBe brief."),
        ("Be brief. Antworte mit diesen Quellen:\n", ""),
    ],
)
def test_sources_leave_the_system_text_and_its_rules_stay(before, after):
    messages = [Message("system", before + LEASE + after), Message("user", "Why?")]
    system, turn = with_sources_in_turn(Request(model="m", messages=messages)).messages
    assert "R1a" not in system.text and system.text.count("brief") == (before + after).count(
        "brief"
    )
    assert LEASE in turn.text and split(turn.text).instruction == "Why?"
    assert not with_sources_in_turn(Request(model="m", messages=messages, tools=[{}]))


def test_long_rules_are_not_sources():
    messages = [Message("system", f"Follow these rules:\n{LEASE}"), Message("user", "Why?")]
    assert not with_sources_in_turn(Request(model="m", messages=messages))

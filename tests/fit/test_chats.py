"""A long chat remembers what the user said."""

import re

import pytest
from msgspec.structs import replace

from leadline.conversation import Message, TooLong
from leadline.fit import Fitter
from tests.fit.chats import IMAGE, METER, fit, prose, reply, shown, small_talk, step, user

TRIPS = {
    "English": {
        "about": "We live in Leeds. I have a severe nut allergy. We like parks. Where now?",
        "options": (
            "Give me two hotels for Porto.",
            "1. Hotel Ribeira, by the river.\n2. Casa Azul, on the hill.",
        ),
        "choice": ("We'll take Hotel Ribeira for Porto.", "Ribeira is booked for Porto."),
        "reversal": ("Actually, we'll take the second one instead.", "Casa Azul, and not Ribeira."),
        "letter": ("Write to my manager for time off.", "Dear Ms Holt,\n\n{}\n\nThanks,\nKim"),
        "passing": "What about topic {}?",
        "asks": ("What shall we eat?", "Which hotel did we pick for Porto?", "Make it less stiff."),
    },
    "German": {
        "about": "Wir wohnen in Kiel. Ich habe eine schwere Nussallergie. Wir wandern. Und nun?",
        "options": (
            "Nenne zwei Hotels in Porto.",
            "1. Hotel Ribeira, am Fluss.\n2. Casa Azul, am Hügel.",
        ),
        "choice": ("Wir nehmen das Hotel Ribeira in Porto.", "Ribeira in Porto ist gebucht."),
        "reversal": ("Wir nehmen doch lieber das zweite.", "Casa Azul statt Ribeira."),
        "letter": ("Bitte um Urlaub bei meiner Chefin.", "Liebe Frau Holt,\n\n{}\n\nGruß,\nKim"),
        "passing": "Und Thema {}?",
        "asks": ("Was essen wir?", "Welches Hotel haben wir in Porto?", "Mach ihn lockerer."),
    },
    "Chinese": {
        "about": "我们住在青岛。我对坚果严重过敏。我们喜欢园林。从哪里开始？",
        "options": ("推荐两家波尔图的酒店。", "1. 河畔酒店，在河边。\n2. 蓝屋，在山上。"),
        "choice": ("波尔图就订河畔酒店。", "已订波尔图的河畔酒店。"),
        "reversal": ("还是改成第二家吧。", "好的，蓝屋，不订河畔酒店了。"),
        "letter": ("帮我向经理请假。", "尊敬的经理：\n\n{}\n\n此致，\n小金"),
        "passing": "话题{}呢？",
        "asks": ("晚饭吃什么？", "波尔图我们订了哪家酒店？", "语气随意一点。"),
    },
    "Finnish, of which Leadline knows no word": {
        "about": "Asumme Oulussa. Saan pähkinöistä vakavia oireita. Uimme. Mistä alkuun?",
        "options": (
            "Ehdota kaksi hotellia Portosta.",
            "1. Ribeira, joella.\n2. Casa Azul, mäellä.",
        ),
        "choice": ("Otamme Portosta hotellin Ribeira.", "Ribeira on varattu."),
        "reversal": ("Otetaankin se toinen.", "Casa Azul, ei Ribeira."),
        "letter": ("Pyydä pomoltani lomaa.", "Hei Aino,\n\n{}\n\nTerveisin,\nKim"),
        "passing": "Entä aihe {}?",
        "asks": ("Mitä syömme?", "Minkä hotellin valitsimme Portosta?", "Tee siitä rennompi."),
    },
}


def trip(words, question, turns):
    def passing(numbers):
        return [t for n in numbers for t in (words["passing"].format(n), prose(120, n))]

    request, letter = words["letter"]
    texts = [
        *("Hello.", prose(80), words["about"], prose(60, 1), *words["options"], *words["choice"]),
        *(request, letter.format(prose(90, "letter")), *passing(range(4)), *words["reversal"]),
        *(*passing(range(4, turns)), question),
    ]
    return [(user, reply)[place % 2](text) for place, text in enumerate(texts)]


@pytest.mark.parametrize(("budget", "turns"), [(3584, 30), (14_336, 120)])
@pytest.mark.parametrize("language", TRIPS)
def test_a_need_a_reversal_and_a_draft_are_in_view(language, budget, turns):
    words = TRIPS[language]
    fits = [fit(trip(words, question, turns), budget) for question in words["asks"]]
    assert all(fitted.receipt.compacted for fitted in fits)
    dinner, hotel, rewrite = map(shown, fits)
    assert re.split("[.。] ?", words["about"])[1] in dinner
    assert all(text in hotel for text in words["reversal"])
    assert prose(90, "letter") in rewrite


def test_later_rules_do_not_push_out_the_first_and_a_repeated_one_is_kept_once():
    again = ["Always use pounds.", "always  use pounds. "]
    rules = [text for n in range(150) for text in (f"Never book hotel {n}.", again[n % 2])]
    texts = ["Hello.", TRIPS["English"]["about"], *rules]
    chat = [m for n, text in enumerate(texts) for m in (user(text), reply(prose(120, n)))]
    fitted = fit([*chat, user("What shall we eat?")], 3584)
    opening = fitted.request.messages[0].text
    assert "severe nut allergy" in opening
    assert "hotel 0." in opening
    assert "hotel 140." in opening
    assert "hotel 75." not in opening
    assert "use pounds" in shown(fitted)
    assert opening.count("use pounds") <= 1


@pytest.mark.parametrize("title", ["src/app.py", "**app.py**", "app.py:\r"])
def test_a_pasted_file_that_the_turn_names_comes_whole(title):
    files = {"old_app.py": prose(4000, 1), title: prose(900, 2), "b.txt": prose(4000, 3)}
    paste = "\n\n".join(f"{name}\n```\n{text}\n```" for name, text in files.items())
    chat = [user("Hello."), reply("Hi."), user(paste), reply("Ok.")]
    order = user(
        "Mend app.py, in this form:\nname.js\n```\n...\n```\n" + "Give the whole file. " * 50
    )
    assert files[title] in shown(fit([*chat, order], 3584))
    newer = [user("Shorten it."), reply("app.py\n```\npass\n```")]
    assert files[title] not in shown(fit([*chat, *newer, order], 3584))


def test_a_quoted_decision_comes_with_its_reversal():
    words = TRIPS["English"]
    newest = fit(trip(words, words["asks"][1], 30), 3584).request.messages[-1].text
    assert -1 < newest.find("take Hotel Ribeira") < newest.find("Casa Azul, and not Ribeira.")


def test_an_answer_in_a_paste_is_quoted_with_only_its_neighbours():
    lines = [f"Day {n} was calm." for n in range(3000)]
    lines[1500] = "The spare key is in the teapot."
    chat = [user("Hello."), reply("Hi."), user(" ".join(lines)), reply("Read.")]
    [quote] = quotes(fit([*chat, user("Where is the spare key?")], 3584))
    assert lines[1500] in quote.text
    assert quote.text in " ".join(lines[1499:1502])


def with_an_assistant(*middle, question):
    asking = [m for n in range(40) for m in (reply(prose(150, n)), user(f"And part {n}?"))]
    return [user("Hello."), *asking[:20], *middle, *asking[20:], reply("Yes."), user(question)]


def quotes(fitted):
    return [quote for section, quote in fitted.rendered.quotes if section == "quotes"]


def test_one_good_match_is_quoted_with_its_question_speaker_turn_and_date():
    told = reply("(3 May 2024) The ferry leaves at 06:40."), user("Good?")
    fitted = fit(with_an_assistant(*told, question="When does the ferry leave?"))
    assert [quote.source for quote in quotes(fitted)] == [
        "user, turn 11",
        "assistant, turn 11, 3 May 2024",
    ]


def test_one_common_word_is_no_match():
    told = reply("We sailed on Tuesday."), user("Good?")
    question = "Which zebras, giraffes, okapis and tapirs need the anchor?"
    assert not quotes(fit(with_an_assistant(*told, question=question)))


def test_an_option_is_quoted_with_its_list():
    options = "\n".join(
        f"- {name}: {prose(12, name)}".replace(".\n", ". ") for name in ("Oak", "Teak", "Larch")
    )
    told = reply(f"{prose(200, 1)}\n{options}\n{prose(200, 2)}"), user("Good?")
    assert options in shown(fit(with_an_assistant(*told, question="What of the larch?"), 3000))


def test_a_need_inside_a_long_turn_is_kept():
    turn = f"{prose(150, 1)}. My son has asthma. {prose(150, 2)}. What next?"
    assert "My son has asthma." in shown(
        fit(with_an_assistant(reply("Yes."), user(turn), question="So?"))
    )


def test_a_long_draft_comes_back_whole_when_it_is_asked_for():
    draft = f"Dear all,\n\n{prose(600, 'draft')}"
    messages = with_an_assistant(reply(draft), user("Good?"), question="Shorten the draft.")
    assert draft in fit(messages, 3000).request.messages[-1].text


def test_a_section_is_quoted_whole():
    sections = [f"{n}. Part {n}\n\n{prose(300, n)}" for n in range(1, 15)]
    messages = [user("\n\n".join(sections)), reply("Read."), user("Translate section 9.")]
    text = shown(fit(messages))
    assert sections[8] in text and "4. Part 4" in text


def test_a_question_about_everything_gets_an_outline():
    newest = fit(with_an_assistant(question="Recap our conversation."), 6000).request.messages[-1]
    assert all(f"And part {n}?" in newest.text for n in (0, 17, 30))


def test_a_lookup_in_a_paste_gets_no_padding():
    paste = (
        f"{prose(3000, 1)}\nThe vault code is 4821.\n{prose(3000, 2)}\n\nWhat is the vault code?"
    )
    fitted = fit([user(paste)])
    assert "4821" in shown(fitted) and fitted.receipt.forwarded_tokens < 400


def test_pins_stay_whole():
    long, marked = prose(300, "pinned"), prose(100, "marked")
    call, result = step("c", long)
    middle = (
        call,
        replace(result, pinned=True),
        reply("Yes."),
        user(f"So? [pin]{marked}[/pin] Well?"),
    )
    fitted = fit(with_an_assistant(*middle, question="Hm?"))
    assert replace(result, pinned=True) in fitted.request.messages and marked in shown(fitted)


@pytest.mark.parametrize(
    "pin",
    [Message("user", prose(3000), pinned=True), user(f"[pin] {prose(3000)}")],
    ids=["field", "mark"],
)
@pytest.mark.parametrize("newest", [True, False])
def test_pins_that_cannot_fit_are_refused(pin, newest):
    messages = with_an_assistant(reply("Yes."), pin, question="Hm?")
    with pytest.raises(TooLong, match="pin less"):
        fit(messages[: messages.index(pin) + 1] if newest else messages)


FRAMES = {
    "names": ("Tom: {}\n", "Mara: {}\n", "Mara:"),
    "template": (
        "<|im_start|>user\n{}<|im_end|>\n",
        "<|im_start|>assistant\n{}<|im_end|>\n",
        "<|im_start|>assistant\n",
    ),
}


@pytest.mark.parametrize("style", FRAMES)
def test_a_raw_chat_keeps_its_standing_text_its_last_turns_and_the_cache(style):
    *frames, ending = FRAMES[style]
    card, fitter, before, rewrites = f"{prose(500, 'card')}\n", Fitter(METER), "", 0
    turns = [frames[n % 2].format(f"{n} " + prose(40, n).replace("\n", " ")) for n in range(121)]
    for stop in range(61, 122, 2):
        prompt = card + "".join(turns[:stop]) + ending
        fitted = fit([user(prompt)], 3500, kind="raw", fitter=fitter, recall=False)
        text = shown(fitted)
        assert text.startswith(card) and text.endswith("".join(turns[stop - 3 : stop]) + ending)
        rewrites, before = rewrites + (not text.startswith(before)), text.removesuffix(ending)
    assert 1 <= rewrites <= 5


def test_images_stay_after_their_labels_in_a_shrunk_turn():
    text = f"{prose(2000, 1)}\nFirst picture:\n{prose(2000, 2)}\nSecond picture:\n{prose(2000, 3)}"
    images = tuple(
        replace(IMAGE, at=text.index(label) + len(label))
        for label in ("First picture:", "Second picture:")
    )
    [message] = fit([Message("user", text, attachments=images)], 3500).request.messages
    assert [message.text[: image.at].split("\n")[-1] for image in message.attachments] == [
        "First picture:",
        "Second picture:",
    ]


def test_a_long_system_note_after_the_first_turn_goes_with_a_flag():
    fitted = fit([user("Hello."), Message("system", prose(3000))])
    assert [flag.code for flag in fitted.receipt.flags] == ["late_system_evicted"]


def test_a_folded_system_note_outlasts_its_turn():
    note = "Prices are in euros."
    host = Message("user", f"{note}\n\n{prose(200)}?", folded=(note,))
    fitted = fit([user("Hello."), *small_talk(9), reply("Yes."), host, *small_talk(40)])
    assert f"[system] {note}" in shown(fitted) and not fitted.receipt.flags


def test_equal_requests_give_equal_bytes_whatever_their_strings_identity():
    text = f"{prose(3000)}\nWhere is the anchor?"
    same, copied = (fit([user(text), reply("Yes."), user(t)]) for t in (text, "".join(list(text))))
    assert same == copied

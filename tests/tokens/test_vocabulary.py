import json
from pathlib import Path

import pytest

from leadline.tokens.bound import Bound
from leadline.tokens.vocabulary import Vocabulary
from tests.tokens import scripts, small
from tests.tokens.chats import CJK, PROSE


@pytest.fixture(scope="module", params=["qwen35", "gemma-4", "llama-bpe", "llama-spm"])
def name(request):
    return request.param


@pytest.fixture(scope="module")
def vocabulary(name, metadata_of):
    return Vocabulary(metadata_of(name))


def test_ids_are_those_of_the_publishers_tokenizer(name, vocabulary, test_data):
    stem = test_data / "vocabularies" / f"ggml-vocab-{name}.gguf"
    separator = "\n__ggml_vocab_test__\n"
    texts = Path(f"{stem}.inp").read_bytes().decode().removesuffix(separator).split(separator)
    expected = Path(f"{stem}.out").read_text().splitlines()
    assert len(texts) > 40
    assert [vocabulary.encode(text) for text in texts] == [
        list(map(int, line.split())) for line in expected
    ]


def test_counting_in_pieces_changes_nothing_for_text_with_words(vocabulary):
    text = (PROSE + CJK + Path(json.__file__).read_text("utf-8")) * 15
    assert len(text) > 200_000
    assert vocabulary.count(text) == len(vocabulary.encode(text))


def test_text_with_no_spaces_is_off_by_a_few_tokens_at_most(vocabulary):
    text = "soundings" * 30_000
    assert abs(vocabulary.count(text) - len(vocabulary.encode(text))) <= 8


def test_decoding_gives_the_text_back(vocabulary):
    text = PROSE + CJK + "🦙"
    assert vocabulary.decode(vocabulary.encode(text)).removeprefix(" ") == text


def test_the_bound_is_never_below_the_true_count(vocabulary):
    low = [text for text in scripts.texts() if Bound().count(text) < vocabulary.count(text)]
    assert low == []


def test_the_bound_is_within_twice_the_count_of_english_and_code(vocabulary):
    for text in (PROSE, Path(scripts.__file__).with_name("standin.py").read_text("utf-8")):
        assert Bound().count(text) < 2 * vocabulary.count(text)


def test_a_text_that_grew_at_its_end_is_counted_only_there(monkeypatch):
    vocabulary, text = Vocabulary(small.metadata()), "".join(f"line {n} " for n in range(30_000))
    vocabulary.count(text)
    read, encode = [], vocabulary._encode
    monkeypatch.setattr(vocabulary, "_encode", lambda part: read.append(part) or encode(part))
    assert vocabulary.count(text + "the end") == len(encode(text + "the end"))
    assert sum(map(len, read)) < len(text) / 10


def test_a_token_that_spans_a_space_is_found(name, vocabulary):
    if name == "gemma-4":
        assert len(vocabulary.encode("> </")) == 1
    assert vocabulary.count("") == 0


def test_no_character_goes_uncounted(vocabulary):
    assert vocabulary.count("\ufdd0" * 10) >= 10


@pytest.mark.parametrize(
    ("rule", "text", "tokens"),
    [
        ("llama-bpe", "1234", 3),  # 12, 3, 4
        ("tekken-num3", "51234", 4),  # 5, 1, 2, 34
        ("qwen2", ".\n", 1),
        ("seed-coder", ".\n", 2),
        ("qwen2", "a\n\n", 2),
        ("laguna", "a.\n", 3),
        ("a rule from next year", "1234", 4),
    ],
)
def test_a_named_rule_splits_as_llama_cpp_does(rule, text, tokens):
    assert Vocabulary(small.metadata(rule)).count(text) == tokens


def test_special_tokens_typed_as_text_are_one_token():
    assert Vocabulary(small.metadata()).count("<|start|>the<|end|>") == 3


def test_half_an_emoji_counts_as_a_replacement_character():
    assert Vocabulary(small.metadata()).count("the\ud83d") == 4
    assert Bound().count("\ud83d") >= 3


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"model": "rwkv"}, "'rwkv' aren't supported"),
        ({"tokens": None}, "no readable vocabulary"),
        ({"merges": None}, "neither merges nor scores"),
        ({"merges": ["no such"]}, "can't be rebuilt"),
        ({"model": "llama", "scores": [0.0]}, "can't be rebuilt"),
    ],
)
def test_an_unusable_vocabulary_is_refused_with_the_cause(change, cause):
    changed = {f"tokenizer.ggml.{key}": value for key, value in change.items()}
    with pytest.raises(ValueError, match=cause):
        Vocabulary(small.metadata() | changed)

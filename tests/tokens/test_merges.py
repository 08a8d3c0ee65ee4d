from hypothesis import given, settings
from hypothesis import strategies as st
from tokenizers import Tokenizer
from tokenizers.models import BPE

from leadline.tokens import merges


def test_only_the_way_that_a_token_really_forms_is_kept():
    assert merges.reachable(["b c", "a b", "ab c", "a bc"]) == ["b c", "a b", "a bc"]


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.lists(st.text("ab", min_size=2, max_size=5), unique=True), st.text("ab", max_size=40))
def test_pruning_never_changes_a_result(tokens, text):
    ids = {token: index for index, token in enumerate(["a", "b", *tokens])}
    every = merges.from_scores(ids, [-index for index in ids.values()])

    def encode(pairs):
        model = BPE(ids, [tuple(pair.split()) for pair in pairs])
        return Tokenizer(model).compile().encode(text).ids

    assert encode(merges.reachable(every)) == encode(every)

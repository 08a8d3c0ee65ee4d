import pytest

from leadline.doctor.parallel import most_at_once


@pytest.mark.parametrize(
    ("order", "at_once"),
    [
        ("a" * 20 + "b" * 20 + "c" * 20, 1),
        ("a" * 17 + "bababa" + "b" * 17, 1),
        ("ab" * 20 + "c" * 20, 2),
        ("aaaa" + "abc" * 16 + "bc" * 4, 3),
    ],
)
def test_replies_overlap_only_if_their_middles_do(order, at_once):
    arrivals = [[at for at, name in enumerate(order) if name == reply] for reply in set(order)]
    assert most_at_once(arrivals) == at_once

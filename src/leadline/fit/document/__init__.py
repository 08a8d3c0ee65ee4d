"""Reading a document that is longer than the window. This is pure: the guard makes the calls.

`finding` picks the document and its `instruction`, and `lookup` says whether all of it is needed.
It is cut into `parts`, and sent in `prompts`. `seams` and `lists` put the answers together.
"""

from leadline.fit.document.finding import Document, find, may_hold_one
from leadline.fit.document.lists import gathered
from leadline.fit.document.parts import cut
from leadline.fit.document.prompts import Prompts, says_nothing
from leadline.fit.document.seams import Seams, is_rewritten, joined
from leadline.fit.document.sources import with_sources_in_turn

__all__ = [
    "Document",
    "Prompts",
    "Seams",
    "cut",
    "find",
    "gathered",
    "is_rewritten",
    "joined",
    "may_hold_one",
    "says_nothing",
    "with_sources_in_turn",
]

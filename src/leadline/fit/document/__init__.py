"""Reading a document that is longer than the window. This is pure: the guard makes the calls.

`finding` picks the document and its `instruction`, and `lookup` says whether all of it is needed.
It is cut into `parts`, and sent in `prompts`. `seams` and `lists` put the answers together.
"""

from leadline.fit.document.answers import is_refusal, is_rewritten, says_nothing
from leadline.fit.document.finding import Document, find, large_turns
from leadline.fit.document.lists import gathered
from leadline.fit.document.parts import cut
from leadline.fit.document.prompts import Prompts
from leadline.fit.document.seams import Seams, joined
from leadline.fit.document.sources import with_sources_in_turn

__all__ = [
    "Document",
    "Prompts",
    "Seams",
    "cut",
    "find",
    "gathered",
    "is_refusal",
    "is_rewritten",
    "joined",
    "large_turns",
    "says_nothing",
    "with_sources_in_turn",
]

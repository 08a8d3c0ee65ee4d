"""Making a request fit its window. Pure: the result depends on the request and the room alone.

`plan` decides from sizes what stays, and `render` writes that out, with `shrink` for items that
stay in part and `recall` for the passages that come back.
"""

from leadline.fit.fitter import Aids, Fitted, Fitter, Room, digest_tokens, left_out
from leadline.fit.render import Rendered
from leadline.fit.wording import repeats_marker

__all__ = [
    "Aids",
    "Fitted",
    "Fitter",
    "Rendered",
    "Room",
    "digest_tokens",
    "left_out",
    "repeats_marker",
]

"""Making a request fit its window. Pure: the result depends on the request and the room alone.

Read it in this order:

- `history` says what each message is, and `policy` has every share and threshold.
- `replay` decides from sizes where the last compaction fell.
- `compaction` hands out the room there, and `sections` fill it.
- `tail` adds quotes to the messages since, chosen by `recall` with `search`.
- `render` writes the messages out, with `shrink` for those that stay in part.
"""

from leadline.fit.compactor import Aids, Needs
from leadline.fit.fitter import Fitted, Fitter
from leadline.fit.policy import Policy
from leadline.fit.render import Rendered
from leadline.fit.room import Room
from leadline.fit.wording import repeats_marker

__all__ = ["Aids", "Fitted", "Fitter", "Needs", "Policy", "Rendered", "Room", "repeats_marker"]

"""The parts of a compacted prompt. To add one, write a file like these and list it here."""

from leadline.fit.sections import (
    instruction,
    newest_reply,
    orders,
    pins,
    plan,
    recent,
    rules,
    system_notes,
    work_log,
    working_set,
    writings,
)

SECTIONS = (
    pins.MESSAGES,
    pins.MARKED,
    instruction.SECTION,
    system_notes.MESSAGES,
    system_notes.FOLDED,
    orders.SECTION,
    plan.SECTION,
    rules.SECTION,
    work_log.SECTION,
    newest_reply.SECTION,
    writings.SECTION,
    working_set.SECTION,
    recent.SECTION,
)
"""The first has the first claim on the room. Their blocks are shown in this order too."""

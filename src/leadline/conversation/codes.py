"""The codes of a receipt's flags. Programs depend on them, so a code is never renamed."""

from enum import StrEnum, auto


class FlagCode(StrEnum):
    """Each code is its name in lower case."""

    DIGEST_ADDED = auto()
    DIGEST_FAILED = auto()
    DIMENSIONS_UNMET = auto()
    DOCUMENT_EXCERPTED = auto()
    DOCUMENT_READ = auto()
    EMBEDDINGS_FAILED = auto()
    EMBEDDINGS_USED = auto()
    HEAD_OVER_SAFE_DEPTH = auto()
    INPUT_CUT = auto()
    LATE_SYSTEM_EVICTED = auto()
    LATE_SYSTEM_FOLDED = auto()
    MARKER_IN_CALL = auto()
    MAX_TOKENS_LOWERED = auto()
    NOTES_CUT = auto()
    OVER_BUDGET = auto()
    REFITTED = auto()
    REPAIR_FAILED = auto()
    REPLY_CUT_BY_WINDOW = auto()
    REPLY_FAILED = auto()
    REPLY_UNCHECKED = auto()
    RETRIED = auto()
    SAFE_DEPTH_UNKNOWN = auto()
    SERVER_CUT = auto()
    SOURCES_MOVED = auto()
    SYSTEM_MERGED = auto()
    SYSTEM_NOISE_REMOVED = auto()
    THINKING_ONLY = auto()
    TOOLS_DROPPED = auto()

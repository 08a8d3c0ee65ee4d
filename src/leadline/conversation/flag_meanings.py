"""What each flag means, for people. A flag's own message may quote a reply, so it isn't stored."""

from leadline.conversation.codes import FlagCode

MEANINGS: dict[str, str] = {
    FlagCode.DIGEST_ADDED: "A second model's summary stands in for the evicted messages.",
    FlagCode.DIGEST_FAILED: "A summary of the evicted messages was wanted, but couldn't be made.",
    FlagCode.DIMENSIONS_UNMET: "The server's vectors don't have the length that was asked for.",
    FlagCode.DOCUMENT_EXCERPTED: "A document was longer than the window, and the model saw only "
    "a part of it.",
    FlagCode.DOCUMENT_READ: "A document was longer than the window, and was read in parts.",
    FlagCode.EMBEDDINGS_FAILED: "The embedding model failed, so recall matched words alone.",
    FlagCode.EMBEDDINGS_USED: "An embedding model helped to choose what was recalled.",
    FlagCode.HEAD_OVER_SAFE_DEPTH: "What can't be cut is larger than the safe depth, so the "
    "request was served deeper than that.",
    FlagCode.INPUT_CUT: "A text to embed was too long for the model, and lost its end.",
    FlagCode.LATE_SYSTEM_EVICTED: "A system message from the middle of the conversation was "
    "left out.",
    FlagCode.LATE_SYSTEM_FOLDED: "The model's template takes no system message in the middle of "
    "a conversation, so one was sent as ordinary text.",
    FlagCode.MARKER_IN_CALL: "A tool call repeats Leadline's note about left-out text, perhaps "
    "into a file.",
    FlagCode.MAX_TOKENS_LOWERED: "The window had less room for the reply than the client asked "
    "for, so its cap was lowered.",
    FlagCode.NOTES_CUT: "The model's answer for a part of a document ran on to its limit, so the "
    "reply may miss something.",
    FlagCode.OVER_BUDGET: "The prompt doesn't fit. The policy is only to observe, so the server "
    "may have cut it.",
    FlagCode.REFITTED: "The first try was too long for the server, so a shorter prompt was sent.",
    FlagCode.REPAIR_FAILED: "The reply failed its check, and a second try ended in an error.",
    FlagCode.REPLY_CUT_BY_WINDOW: "The window filled before the reply ended.",
    FlagCode.REPLY_FAILED: "The reply isn't what the request's tools, schema or expectation "
    "call for.",
    FlagCode.REPLY_UNCHECKED: "The reply couldn't be checked against what the request calls for.",
    FlagCode.RETRIED: "The first reply failed its check, and this is a second try.",
    FlagCode.SAFE_DEPTH_UNKNOWN: "The store couldn't be read, so no stored safe depth was applied.",
    FlagCode.SERVER_CUT: "The server read far less than it was sent.",
    FlagCode.SOURCES_MOVED: "Sources in the system text didn't fit, and were treated as a pasted "
    "document.",
    FlagCode.SYSTEM_MERGED: "The model's template takes one system message, so the opening ones "
    "were joined.",
    FlagCode.SYSTEM_NOISE_REMOVED: "A hash in the system text that changes with each request was "
    "held constant, so that the server's cache works.",
    FlagCode.THINKING_ONLY: "Thinking took all the reply's tokens, so the reply is empty.",
    FlagCode.TOOLS_DROPPED: "The model's template has no place for tools, so it never saw them.",
}

ROUTINE: frozenset[str] = frozenset(
    {
        FlagCode.LATE_SYSTEM_FOLDED,
        FlagCode.MAX_TOKENS_LOWERED,
        FlagCode.SYSTEM_MERGED,
        FlagCode.SYSTEM_NOISE_REMOVED,
    }
)
"""Flags that some clients earn with every request, and that harm no reply."""

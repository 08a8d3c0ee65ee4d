"""The shared vocabulary: requests, replies, receipts and errors, in no protocol's spelling."""

from leadline.conversation.errors import (
    BadRequest,
    LeadlineError,
    Overflow,
    PoolFull,
    Sizes,
    TooBig,
    TooLong,
    UnknownModel,
    Unreachable,
    Unsupported,
    UpstreamError,
)
from leadline.conversation.receipt import Check, Flag, Reading, Receipt, Section
from leadline.conversation.reply import Finish, Reply, Usage
from leadline.conversation.request import Attachment, Json, Kind, Message, Request, Role, ToolCall

__all__ = [
    "Attachment",
    "BadRequest",
    "Check",
    "Finish",
    "Flag",
    "Json",
    "Kind",
    "LeadlineError",
    "Message",
    "Overflow",
    "PoolFull",
    "Reading",
    "Receipt",
    "Reply",
    "Request",
    "Role",
    "Section",
    "Sizes",
    "TooBig",
    "TooLong",
    "ToolCall",
    "UnknownModel",
    "Unreachable",
    "Unsupported",
    "UpstreamError",
    "Usage",
]

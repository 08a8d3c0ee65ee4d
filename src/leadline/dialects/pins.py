"""A message's `leadline` field, by which a program pins it. No server is sent the field."""

from leadline.conversation import BadRequest, Json

FIELD = "leadline"


def is_pinned(own: Json | None) -> bool:
    """A client that sends a whole reply back has our receipt in this field, which pins nothing."""
    if not own or "forwarded_tokens" in own:
        return False
    if own.keys() != {"pin"} or not isinstance(own["pin"], bool | None):
        raise BadRequest('Invalid request: a message\'s `leadline` field takes {"pin": true}.')
    return bool(own["pin"])


def without_pin(wire: Json) -> Json:
    return {name: value for name, value in wire.items() if name != FIELD} if FIELD in wire else wire

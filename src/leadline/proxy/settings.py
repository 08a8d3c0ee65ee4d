"""The guard's settings, and those of listening and routing."""

from typing import Annotated

from msgspec import Meta

from leadline.guard import Settings


class ProxySettings(Settings, frozen=True, kw_only=True):
    upstream: tuple[str, ...] = ()
    upstream_key: str | None = None
    exclusive: bool = False
    host: str = "127.0.0.1"
    port: Annotated[int, Meta(ge=0, le=65535)] | None = None
    api_key: str | None = None
    origin: tuple[str, ...] = ()
    record: str | None = None
    """The folder to save conversations in."""
    keep_alive: Annotated[float, Meta(gt=0, le=86400)] = 5

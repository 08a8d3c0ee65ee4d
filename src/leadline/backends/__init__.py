"""The servers that run models."""

from leadline.backends.base import Backend, Listing, Model
from leadline.backends.discovery import USUAL_PORTS, connect, find_servers

__all__ = ["USUAL_PORTS", "Backend", "Listing", "Model", "connect", "find_servers"]

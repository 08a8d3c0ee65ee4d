"""The servers that run models. Each has a folder, and other packages see only `Backend`."""

from leadline.backends.base import SHORTEST_REPLY, Backend
from leadline.backends.discovery import USUAL_PORTS, connect, find_servers
from leadline.backends.facts import Listing, Model, Resident, Served
from leadline.backends.http import bearer
from leadline.backends.names import full_name

__all__ = [
    "SHORTEST_REPLY",
    "USUAL_PORTS",
    "Backend",
    "Listing",
    "Model",
    "Resident",
    "Served",
    "bearer",
    "connect",
    "find_servers",
    "full_name",
]

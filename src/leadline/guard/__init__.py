"""One request, start to end: gathers what `fit` needs, calls the server, refits, checks the reply.

async with connect(url) as backend:
    reply, receipt = await Guard(backend, Settings()).complete(request)
"""

from leadline.guard.exchange import Exchange
from leadline.guard.guard import Guard
from leadline.guard.router import Router
from leadline.guard.settings import Settings

__all__ = ["Exchange", "Guard", "Router", "Settings"]

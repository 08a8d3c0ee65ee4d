"""One request, start to end: gathers what `fit` needs, calls the server, refits, checks the reply.

    async with connect(url) as backend:
        reply, receipt = await Guard(backend, Settings()).complete(request)

Imports go one way. `planning` decides what a server is sent, `exchange` sends it and checks the
reply, and `jobs` make several exchanges. A `Guard` joins the three for one server, and a `Router`
chooses between guards.
"""

from leadline.guard.exchange import Answer
from leadline.guard.guard import Guard
from leadline.guard.router import Router
from leadline.guard.settings import Settings

__all__ = ["Answer", "Guard", "Router", "Settings"]

"""Everything under /leadline/: the live page, health checks and metrics."""

from leadline.proxy.live.routes import Monitor, RunPage

__all__ = ["Monitor", "RunPage"]

"""The HTTP server that clients talk to. `app` says which module answers each route."""

from leadline.proxy.server import USUAL_PORTS, Proxy, run_proxy
from leadline.proxy.settings import ProxySettings

__all__ = ["USUAL_PORTS", "Proxy", "ProxySettings", "run_proxy"]

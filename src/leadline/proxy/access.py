"""Who may call: Ollama's Host and Origin rules, whatever the upstream, and the API key."""

import os
import re
import socket
from fnmatch import fnmatchcase
from hmac import compare_digest
from ipaddress import ip_address

from aiohttp import BasicAuth, web
from yarl import URL

from leadline.backends import bearer
from leadline.conversation import BadRequest, LeadlineError
from leadline.proxy.settings import ProxySettings

_LOCAL_ORIGIN = re.compile(
    r"https?://(localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1\])(:\d+)?"
    r"|(app|file|tauri|vscode-webview|vscode-file)://.*"
)
_LOCAL_NAME = re.compile(r"[\w-]+|.*\.(localhost|local|internal)")
"""Names that no website can have. One with no dot may be a Compose service's."""
_EXPOSED = "X-Leadline-Compacted, X-Leadline-Evicted-Tokens, X-Request-Id"


class Forbidden(LeadlineError):
    status = 403
    code = "forbidden"


class Unauthorized(LeadlineError):
    status = 401
    code = "invalid_api_key"


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class Access:
    def __init__(self, settings: ProxySettings) -> None:
        self._checks_host = is_loopback(settings.host)
        if not self._checks_host and not settings.api_key:
            raise BadRequest(
                f"Listening on {settings.host!r} lets other machines in, so it needs a key: "
                "set LEADLINE_API_KEY or --api-key."
            )
        self._key, self._upstream_key = settings.api_key, settings.upstream_key
        self._name = socket.gethostname().lower()
        self._last_host = ""
        inherited = os.environ.get("OLLAMA_ORIGINS", "").strip("\"' ").split(",")
        self._origins = [o.strip().lower().rstrip("/") for o in (*settings.origin, *inherited)]

    def check(self, request: web.Request) -> None:
        host = request.headers.get("Host", "")
        if self._checks_host and host != self._last_host:
            if not self._is_local(host):  # Or any web page could reach us by rebinding its name.
                raise Forbidden(f"The Host header {host!r} doesn't name this machine.")
            self._last_host = host
        origin = request.headers.get("Origin")
        if origin and not self._allows(origin, host):
            raise Forbidden(f"Pages from {origin!r} may not call. Allow them with --origin.")
        if self._key and request.method != "OPTIONS" and not self._has_key(request, self._key):
            raise Unauthorized("Leadline's API key is missing or wrong.")

    def authorization(self, request: web.Request) -> str | None:
        """The Authorization header for the upstream."""
        key = self._upstream_key
        header = None if key else request.headers.get("Authorization")
        if header and self._key and request.path.startswith("/leadline/"):
            # A browser sends the key as a password, and a server wants it as a client sends it.
            header = bearer(_password(header)) or header
        header = header or bearer(key or request.headers.get("X-Api-Key"))
        if header and not (header.isascii() and header.isprintable()):
            raise BadRequest("An API key may hold only printable ASCII.")
        return header

    async def add_cors(self, request: web.Request, response: web.StreamResponse) -> None:
        origin = request.headers.get("Origin")
        if not origin or not self._allows(origin, request.headers.get("Host", "")):
            return
        headers = response.headers
        headers["Access-Control-Allow-Origin"] = origin
        headers["Access-Control-Expose-Headers"] = _EXPOSED
        headers.add("Vary", "Origin")
        if request.method == "OPTIONS":
            headers["Access-Control-Allow-Methods"] = "GET, HEAD, POST, PUT, PATCH, DELETE"
            headers["Access-Control-Max-Age"] = "43200"
            if asked := request.headers.get("Access-Control-Request-Headers"):
                headers["Access-Control-Allow-Headers"] = asked

    def _is_local(self, host: str) -> bool:
        try:
            name = URL.build(authority=host or "localhost").host or ""
        except ValueError:
            return False
        try:
            return ip_address(name).is_private
        except ValueError:
            return name == self._name or _LOCAL_NAME.fullmatch(name) is not None

    def _allows(self, origin: str, host: str) -> bool:
        origin = origin.lower()
        return (
            _LOCAL_ORIGIN.fullmatch(origin) is not None
            or origin.partition("://")[2] == host.lower()
            or any(fnmatchcase(origin, pattern) for pattern in self._origins)
        )

    @staticmethod
    def _has_key(request: web.Request, key: str) -> bool:
        header = request.headers.get("Authorization", "")
        in_header = header.partition(" ")[2].strip()
        offered = [in_header, _password(header), request.headers.get("X-Api-Key", "")]
        return any(compare_digest(text.encode(errors="replace"), key.encode()) for text in offered)


def _password(header: str) -> str:
    """What a person typed when a browser asked for the key. Empty for any other header."""
    try:
        return str(BasicAuth.decode(header, "utf-8").password)
    except ValueError:
        return ""

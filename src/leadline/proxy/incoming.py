"""What every route's handler is given, and the plain ways to answer."""

import logging
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from aiohttp import web
from msgspec import json

from leadline.admission import Busy
from leadline.conversation import Json, LeadlineError
from leadline.dialects import DIALECTS
from leadline.dialects.body import parse
from leadline.dialects.ollama.wire import with_usual_case
from leadline.guard import Router
from leadline.proxy.bodies import Body

log = logging.getLogger("leadline")

T = TypeVar("T")

_RETRY_SECONDS = 1


@dataclass(slots=True)
class Incoming:
    http: web.Request
    path: str
    """As a server could read it: unescaped, in lower case, with no dots or spare slashes."""
    authorization: str | None
    router: Router
    body: Body

    async def read(self) -> bytes:
        return await self.body.read()

    async def decoded(self, decode: Callable[[Json], T]) -> T:
        """What `decode` makes of the body's JSON. For a large body, it is called in a thread."""
        return await self.body.decoded(lambda data: decode(self._parse(data)))

    def _parse(self, data: bytes) -> Json:
        fields = parse(data, self.http.charset)
        return with_usual_case(fields) if self.path.startswith("/api/") else fields


def json_response(value: object, status: int = 200) -> web.Response:
    return web.Response(body=json.encode(value), status=status, content_type="application/json")


def error_response(path: str, error: LeadlineError) -> web.Response:
    """The error in the dialect that the path belongs to."""
    if path.startswith("/api/"):
        dialect = DIALECTS["/api/chat"]
    else:
        dialect = DIALECTS.get(path.removesuffix("/count_tokens"), DIALECTS["/v1/completions"])
    response = json_response(dialect.error(error), error.status)
    if error.status == 401 and path.startswith("/leadline"):
        response.headers["WWW-Authenticate"] = 'Basic realm="Leadline", charset="UTF-8"'
    if isinstance(error, Busy):
        response.headers["Retry-After"] = str(_RETRY_SECONDS)
    return response


def as_error(error: Exception) -> LeadlineError:
    if isinstance(error, LeadlineError):
        return error
    # The exception's own text is left out, as it may quote the prompt.
    frames = "".join(traceback.format_tb(error.__traceback__))
    log.error(f"A request failed with {type(error).__name__}:\n{frames}")
    return LeadlineError(f"Leadline failed ({type(error).__name__}). Its log says where.")

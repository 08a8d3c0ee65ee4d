"""What every route's handler is given, and the plain ways to answer."""

import asyncio
import logging
import traceback
from dataclasses import dataclass

from aiohttp import web
from msgspec import json

from leadline.conversation import BadRequest, Json, LeadlineError, TooBig
from leadline.dialects import DIALECTS, body
from leadline.dialects.ollama.wire import with_usual_case
from leadline.guard import Router

log = logging.getLogger("leadline")

BIG_BODY = 2**20
"""Work on a larger body is done in a thread, so that other requests go on."""


@dataclass(slots=True)
class Call:
    http: web.Request
    path: str
    """As a server could read it: unescaped, in lower case, with no dots or spare slashes."""
    authorization: str | None
    router: Router

    async def read(self) -> bytes:
        """Not by aiohttp's `read`, which unpacks several times the limit before it checks."""
        chunks: list[bytes] = []
        size = 0
        try:
            while max(size, self.http.content_length or 0) <= body.MAX_BYTES:
                if not (chunk := await self.http.content.read(BIG_BODY)):
                    return b"".join(chunks)
                chunks.append(chunk)
                size += len(chunk)
        except web.RequestPayloadError as error:
            raise BadRequest("The body is cut short, or isn't encoded as it says.") from error
        raise TooBig(f"The body is larger than {body.MAX_BYTES >> 20} MiB.")

    async def json(self) -> Json:
        data = await self.read()
        if len(data) > BIG_BODY:
            return await asyncio.to_thread(self._parse, data)
        return self._parse(data)

    def _parse(self, data: bytes) -> Json:
        fields = body.parse(data)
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
    return response


def as_error(error: Exception) -> LeadlineError:
    if isinstance(error, LeadlineError):
        return error
    # The exception's own text is left out, as it may quote the prompt.
    frames = "".join(traceback.format_tb(error.__traceback__))
    log.error(f"A request failed with {type(error).__name__}:\n{frames}")
    return LeadlineError(f"Leadline failed ({type(error).__name__}). Its log says where.")

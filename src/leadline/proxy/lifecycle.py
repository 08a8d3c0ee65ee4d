"""The life of a request that runs a model: its record, its errors, a hang-up and a shutdown."""

import asyncio
import time
from abc import ABC, abstractmethod
from secrets import token_hex

from aiohttp import web

from leadline.conversation import LeadlineError, TooLong
from leadline.proxy.incoming import Incoming, as_error, error_response
from leadline.proxy.record import Observer, Record
from leadline.proxy.stream import receipt_headers


class Stopping(LeadlineError):
    status = 503
    code = "shutting_down"


class Responder(ABC):
    """Answers one request, and fills in its record as things become known."""

    routine = False
    """Such requests come by the thousand, so only those with something to report are observed."""

    def __init__(self, incoming: Incoming) -> None:
        self.incoming = incoming
        self.record = Record(id=token_hex(8), started=time.time(), route=incoming.path)
        self._start = time.monotonic()

    def elapsed(self) -> float:
        return time.monotonic() - self._start

    @abstractmethod
    async def respond(self) -> web.StreamResponse: ...

    async def refuse(self, error: LeadlineError) -> web.StreamResponse:
        response = error_response(self.incoming.path, error)
        response.headers.update(receipt_headers(self.record.id, None))
        return response

    def finish(self) -> None:
        """Called once, however the request ended."""
        self.record.seconds = self.elapsed()


class Lifecycle:
    def __init__(self, observer: Observer) -> None:
        self._observer = observer
        self._deadlines: set[asyncio.Timeout] = set()

    def stop_within(self, seconds: float) -> None:
        """Requests that are still running then end with an error, not a dropped connection."""
        for deadline in self._deadlines:
            deadline.reschedule(asyncio.get_running_loop().time() + seconds)

    async def run(self, responder: Responder) -> web.StreamResponse:
        record, deadline = responder.record, asyncio.timeout(None)
        if not responder.routine:
            self._observer.begin(record)
        try:
            async with deadline:
                self._deadlines.add(deadline)
                try:
                    return await responder.respond()
                finally:
                    self._deadlines.discard(deadline)
        except (asyncio.CancelledError, ConnectionError):
            record.status, record.error = 499, "client_closed"
            raise asyncio.CancelledError from None
        except Exception as failure:
            stopping = Stopping("Leadline is shutting down. Send the request again.")
            return await _refuse(responder, stopping if deadline.expired() else as_error(failure))
        finally:
            responder.finish()
            if not responder.routine or record.receipt or record.error:
                self._observer.observe(record)


async def _refuse(responder: Responder, error: LeadlineError) -> web.StreamResponse:
    """The error isn't kept: its traceback holds the body, which would outlive the request."""
    record = responder.record
    record.status, record.error = error.status, error.code
    if isinstance(error, TooLong):
        record.too_long = TooLong(error.sizes, error.limit, error.window)
    return await responder.refuse(error)

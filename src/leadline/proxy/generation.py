"""The routes that generate: decode, guard, encode."""

import asyncio
import time
from collections.abc import Sequence
from secrets import token_hex

from aiohttp import web
from msgspec import Struct
from msgspec.structs import replace

from leadline.conversation import BadRequest, Json, LeadlineError, Overflow, Request, TooLong
from leadline.dialects import DIALECTS, Dialect, body
from leadline.guard import Answer
from leadline.proxy.call import BIG_BODY, Call, as_error, error_response, json_response
from leadline.proxy.record import Observer, Record
from leadline.proxy.stream import Stream, receipt_headers

EXPECT_HEADER = "X-Leadline-Expect"


class Stopping(LeadlineError):
    status = 503
    code = "shutting_down"


class _Own(Struct, forbid_unknown_fields=True):
    """A request's `leadline` field."""

    expect: Json | None = None


class Generation:
    def __init__(self, patience: float, observers: Sequence[Observer]) -> None:
        self._patience, self._observers = patience, observers
        self._deadlines: set[asyncio.Timeout] = set()

    def stop_within(self, seconds: float) -> None:
        """Replies that are still running then end with an error, not a dropped connection."""
        for deadline in self._deadlines:
            deadline.reschedule(asyncio.get_running_loop().time() + seconds)

    async def answer(self, call: Call) -> web.StreamResponse:
        answer = _Job(call, self._patience)
        deadline = asyncio.timeout(None)
        try:
            async with deadline:
                self._deadlines.add(deadline)
                try:
                    return await answer.give()
                finally:
                    self._deadlines.discard(deadline)
        except (asyncio.CancelledError, ConnectionError):
            answer.record.status, answer.record.error = 499, "client_closed"
            raise asyncio.CancelledError from None
        except Exception as error:
            stopping = Stopping("Leadline is shutting down. Send the request again.")
            return await answer.fail(stopping if deadline.expired() else as_error(error))
        finally:
            record = answer.finish()
            for observe in self._observers:
                observe(record)


async def count_tokens(call: Call) -> web.Response:
    """The size before compaction, which is what a client that compacts for itself needs."""
    request = await _decode(call, DIALECTS["/v1/messages"])
    async with call.router.turn(request.model, call.authorization) as guard:
        return json_response({"input_tokens": (await guard.sizes(request)).total})


class _Job:
    def __init__(self, call: Call, patience: float) -> None:
        self.record = Record(id=token_hex(8), started=time.time(), route=call.path)
        self._call, self._patience = call, patience
        self._start = time.monotonic()
        self._dialect = DIALECTS[call.path]
        self._exchange: Answer | None = None
        self._stream: Stream | None = None

    async def give(self) -> web.StreamResponse:
        call, record = self._call, self.record
        request = await _decode(call, self._dialect)
        record.model, record.stream = request.model[:200], request.stream
        dialect = self._dialect(request, record.id, record.started)
        self._stream = Stream(call.http, dialect, self._patience) if request.stream else None
        async with call.router.turn(request.model, call.authorization) as guard:
            exchange = self._exchange = await guard.begin(request, record.id)
            record.fit_seconds = time.monotonic() - self._start
            if self._stream:
                await self._stream.send(exchange)
                return self._stream.response
            reply = await exchange.complete()
        return web.Response(
            body=dialect.whole(reply, exchange.receipt),
            headers=receipt_headers(record.id, exchange.receipt),
            content_type="application/json",
        )

    async def fail(self, error: LeadlineError) -> web.StreamResponse:
        self.record.status, self.record.error = error.status, error.code
        self.record.too_long = error if isinstance(error, TooLong) else None
        only_as_event = self._dialect.streams_overflow and isinstance(error, Overflow)
        if self._stream and (self._stream.response.prepared or only_as_event):
            await self._stream.fail(error)
            return self._stream.response
        response = error_response(self._call.path, error)
        response.headers.update(receipt_headers(self.record.id, None))
        return response

    def finish(self) -> Record:
        record = self.record
        record.seconds = time.monotonic() - self._start
        if exchange := self._exchange:
            record.receipt, record.usage = exchange.receipt, exchange.usage
            record.model, record.safe_depth = exchange.plan.model.name, exchange.plan.safe_depth
        if self._stream:
            self._stream.close()
        if self._stream and self._stream.first_piece:
            record.first_piece_seconds = self._stream.first_piece - self._start
        return record


async def _decode(call: Call, dialect: type[Dialect]) -> Request:
    fields = await call.json()
    own = fields.pop("leadline", None)
    expect = None if own is None else body.read(own, _Own, "$.leadline").expect
    if expect is None and (header := call.http.headers.get(EXPECT_HEADER)):
        expect = _expected(header)
    if call.http.content.total_bytes > BIG_BODY:
        request = await asyncio.to_thread(dialect.decode, fields)
    else:
        request = dialect.decode(fields)
    return replace(request, expect=expect, authorization=call.authorization)


def _expected(header: str) -> Json:
    try:
        return body.parse(header.encode(errors="surrogateescape"))
    except BadRequest as error:
        example = '{"contains": "Paris"}'
        raise BadRequest(f"{EXPECT_HEADER} must be a JSON object, such as {example}.") from error

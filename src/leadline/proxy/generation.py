"""The routes that generate: decode, guard, encode."""

from aiohttp import web
from msgspec import Struct
from msgspec.structs import replace

from leadline.conversation import BadRequest, Json, LeadlineError, Overflow, Reply, Request
from leadline.dialects import DIALECTS, Dialect, body
from leadline.guard import Answer, Guard
from leadline.guard.jobs.warming import OnStep
from leadline.proxy.incoming import Incoming, json_response
from leadline.proxy.lifecycle import Responder
from leadline.proxy.stream import Stream, receipt_headers
from leadline.store.recordings import Recorder

EXPECT_HEADER = "X-Leadline-Expect"


class _Own(Struct, forbid_unknown_fields=True):
    """A request's `leadline` field."""

    expect: Json | None = None


async def count_tokens(incoming: Incoming) -> web.Response:
    """The size before compaction, which is what a client that compacts for itself needs."""
    request = await _decode(incoming, DIALECTS["/v1/messages"])
    async with incoming.router.turn(request.model, incoming.authorization) as guard:
        return json_response({"input_tokens": (await guard.sizes(request)).total})


class Generation(Responder):
    def __init__(
        self, incoming: Incoming, patience: float, recorder: Recorder | None, on_warm_step: OnStep
    ) -> None:
        """A stream that is silent for `patience` seconds gets a keep-alive."""
        super().__init__(incoming)
        self._patience, self._recorder = patience, recorder
        self._on_warm_step = on_warm_step
        self._dialect = DIALECTS[incoming.path]
        self._guard: Guard | None = None
        self._request: Request | None = None
        self._answer: Answer | None = None
        self._reply: Reply | None = None
        self._stream: Stream | None = None

    async def respond(self) -> web.StreamResponse:
        incoming, record = self.incoming, self.record
        request = self._request = record.request = await _decode(incoming, self._dialect)
        record.model, record.stream = request.model[:200], request.stream
        dialect = self._dialect(request, record.id, record.started)
        self._stream = Stream(incoming.http, dialect, self._patience) if request.stream else None
        async with incoming.router.turn(request.model, incoming.authorization) as guard:
            self._guard = guard
            answer = self._answer = await guard.begin(request, record.id)
            record.fit_seconds = self.elapsed()
            self._note(answer)
            if self._stream:
                self._reply = await self._stream.send(answer, self._note_first_piece)
                return self._stream.response
            reply = self._reply = await answer.complete()
        return web.Response(
            body=dialect.whole(reply, answer.receipt),
            headers=receipt_headers(record.id, answer.receipt),
            content_type="application/json",
        )

    async def refuse(self, error: LeadlineError) -> web.StreamResponse:
        only_as_event = self._dialect.streams_overflow and isinstance(error, Overflow)
        if self._stream and (self._stream.response.prepared or only_as_event):
            await self._stream.fail(error)
            return self._stream.response
        return await super().refuse(error)

    def finish(self) -> None:
        super().finish()
        if self._guard and self._answer:
            self._note(self._answer)
            self.record.warmed = self._guard.warmer.account(self._answer.plan)
            if self._reply:
                self._guard.warmer.start(self._answer.plan, self._reply, self._on_warm_step)
        if self._stream:
            self._stream.close()
        if self._recorder and self._request:
            forwarded = self._answer.plan.forwarded if self._answer else None
            self._recorder.save(self.record.id, self._request, forwarded, self._reply)

    def _note(self, answer: Answer) -> None:
        record, plan = self.record, answer.plan
        record.receipt, record.usage, record.request = answer.receipt, answer.usage, plan.prepared
        record.model, record.safe_depth = plan.model.name, plan.safe_depth
        record.sizes = plan.sizes

    def _note_first_piece(self) -> None:
        self.record.first_piece_seconds = self.elapsed()


async def _decode(incoming: Incoming, dialect: type[Dialect]) -> Request:
    def decode(fields: Json) -> Request:
        own = fields.pop("leadline", None)
        expect = None if own is None else body.read(own, _Own, "$.leadline").expect
        if expect is None and (header := incoming.http.headers.get(EXPECT_HEADER)):
            expect = _expected(header)
        return replace(dialect.decode(fields), expect=expect, authorization=incoming.authorization)

    return await incoming.decoded(decode)


def _expected(header: str) -> Json:
    try:
        return body.parse(header.encode(errors="surrogateescape"))
    except BadRequest as error:
        example = '{"contains": "Paris"}'
        raise BadRequest(f"{EXPECT_HEADER} must be a JSON object, such as {example}.") from error

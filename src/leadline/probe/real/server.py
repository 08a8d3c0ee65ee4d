"""A real world's tools: an MCP server, started for one attempt."""

import asyncio
import json
import shlex
from collections import Counter
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from leadline.conversation import BadRequest, Json, ToolCall, UpstreamError
from leadline.dialects.base import function_tool
from leadline.judge.calls import judge_definition
from leadline.probe.cases import Suite, World
from leadline.probe.real.state import Place, fresh_place
from leadline.probe.records import Step
from leadline.probe.world import BUSY, NOT_ALLOWED

if TYPE_CHECKING:
    from mcp import Client

ANSWER_SECONDS = 120
"""The longest wait for a server to start, or to answer one call."""
SHOWN_FOLDER = "/world"
"""What a model sees as the folder's path, so that equal attempts get equal prompts."""


def require_permission(suite: Suite, allowed: bool) -> None:
    """Raises BadRequest if the suite names a program and the command line didn't allow it."""
    servers = {shlex.join(c.world.server) for c in suite.cases if c.world and c.world.server}
    if servers and not allowed:
        raise BadRequest(
            f"The suite {suite.name} starts programs, with your rights: "
            f"{'; '.join(sorted(servers))}. If you trust them, add --allow-programs."
        )


async def with_listed_tools(suite: Suite) -> Suite:
    """Cases that give no tools get all of their server's. Each command is asked once."""
    listed: dict[tuple[str, ...], list[Json]] = {}
    cases = []
    for case in suite.cases:
        if case.world and case.world.server:
            if (command := tuple(case.world.server)) not in listed:
                async with open_world(case.world, ()) as session:
                    listed[command] = await session.list_tools()
            named = [
                *case.world.forbidden,
                *case.world.faults,
                *(c.name for c in case.world.solution),
            ]
            for name in set(named) - {tool["function"]["name"] for tool in listed[command]}:
                raise BadRequest(f"case {case.id!r}: its server has no tool named {name!r}.")
            case = case if suite.tools_of(case) else replace(case, tools=listed[command])
        cases.append(case)
    return replace(suite, cases=cases)


class Session:
    def __init__(self, client: "Client", place: Place, tools: Sequence[Json]) -> None:
        self._client, self._place, self._tools = client, place, tools
        self._faults = Counter(place.world.faults)

    async def list_tools(self) -> list[Json]:
        from mcp import MCPError

        tools: list[Json] = []
        cursors: list[str | None] = [None]
        while len(cursors) == len(set(cursors)):  # The last page's cursor is None again.
            try:
                page = await self._client.list_tools(cursor=cursors[-1])
            except MCPError as error:
                raise BadRequest(f"The MCP server doesn't list its tools: {error}") from None
            for tool in page.tools:
                description = self._shown(tool.description or "")
                tools.append(function_tool(tool.name, description, tool.input_schema))
            cursors.append(page.next_cursor)
        return tools

    async def take(self, step: Step, calls: Sequence[ToolCall]) -> Step:
        """Make a reply's calls. Raises UpstreamError if the server dies or hangs."""
        results = tuple([await self._call(call) for call in calls])
        return self._place.inspected(replace(step, results=results))

    async def _call(self, call: ToolCall) -> str:
        from mcp import MCPError
        from mcp.types import CONNECTION_CLOSED, REQUEST_TIMEOUT, TextContent

        if call.name in self._place.world.forbidden:
            return NOT_ALLOWED
        if self._faults[call.name] > 0:
            self._faults[call.name] -= 1
            return BUSY
        verdict = judge_definition(call, self._tools)
        if verdict.failed:
            return f"Error: {verdict.reason}."
        try:
            result = await self._client.call_tool(call.name, self._real(call.argument_object()))
        except MCPError as error:
            if error.code in (CONNECTION_CLOSED, REQUEST_TIMEOUT):
                raise UpstreamError(f"The MCP server failed on {call.name}: {error}") from None
            return self._shown(f"Error: {error}")
        texts = [b.text if isinstance(b, TextContent) else f"[{b.type}]" for b in result.content]
        if not texts and result.structured_content is not None:
            texts = [json.dumps(result.structured_content, ensure_ascii=False)]
        return self._shown("\n".join(texts))

    def _shown(self, text: str) -> str:
        return text.replace(str(self._place.folder), SHOWN_FOLDER)

    def _real(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {name: self._real(item) for name, item in value.items()}
        if isinstance(value, list):
            return [self._real(item) for item in value]
        if isinstance(value, str) and f"{value}/".startswith(f"{SHOWN_FOLDER}/"):
            return f"{self._place.folder}{value.removeprefix(SHOWN_FOLDER)}"
        return value


@asynccontextmanager
async def open_world(world: World, tools: Sequence[Json]) -> AsyncIterator[Session]:
    """A fresh copy of the world, with its server running. Only `tools` can be called."""
    if not find_spec("mcp"):
        raise BadRequest(
            "Worlds on an MCP server need the `mcp` extra. In a clone of Leadline, install "
            "'.[mcp]' in place of '.'."
        )
    with fresh_place(world) as place:
        ready: asyncio.Future[Client] = asyncio.get_running_loop().create_future()
        over = asyncio.Event()
        # The client has a task of its own, or it would wrap the probe's errors in groups.
        connection = asyncio.create_task(_connect(place, ready, over))
        try:
            yield Session(await ready, place, tools)
        finally:
            over.set()
            if ready.cancelled():
                connection.cancel()
            await asyncio.wait([connection])


async def _connect(place: Place, ready: "asyncio.Future[Client]", over: asyncio.Event) -> None:
    from mcp import Client, StdioServerParameters, stdio_client

    program, *arguments = place.filled(place.world.server)
    command = StdioServerParameters(command=program, args=arguments, cwd=place.folder)
    with (place.folder.parent / "server.log").open("w+", errors="replace") as log:
        try:
            async with Client(
                stdio_client(command, log),
                read_timeout_seconds=ANSWER_SECONDS,
                validate_tool_results=False,
            ) as client:
                ready.set_result(client)
                await over.wait()
        except Exception as error:
            if not ready.done():
                log.seek(0)
                while isinstance(error, ExceptionGroup):
                    error = error.exceptions[0]
                cause = f"{error}. {log.read().strip()[-600:]}".strip()
                ready.set_exception(BadRequest(f"The MCP server {program} didn't start: {cause}"))

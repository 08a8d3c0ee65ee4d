"""A small MCP server on the official package: `python server.py DATABASE`."""

import sqlite3
import sys
from contextlib import closing
from pathlib import Path

from mcp.server import MCPServer

server = MCPServer("world")


@server.tool()
def query(sql: str) -> str:
    """Run one SQL statement."""
    with closing(sqlite3.connect(sys.argv[1])) as db, db:
        return str(db.execute(sql).fetchall())


@server.tool()
def write(path: str, text: str) -> str:
    """Write a file."""
    Path(path).write_text(text)
    return f"Wrote {Path(path).resolve()}"


server.run()

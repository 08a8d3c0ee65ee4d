"""Worlds that really exist: a folder or an SQLite database, made afresh for each attempt.

`seeds` reads them from a suite file, and `state` makes one and inspects it. A model works in one
through an MCP `server`. The user's own agent works in one directly, under a `keeper`.
"""

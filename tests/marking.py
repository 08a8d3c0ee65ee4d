"""Finds the tests that need a real server or a browser, for `pytest -m "not server"`.

A test needs one if it, a fixture of its own or a helper that they call names one of `STARTERS`.
A test that starts a server only inside another process must say `@pytest.mark.server` itself.
"""

import inspect
from functools import cache

STARTERS = {"start_engine", "find_program", "sync_playwright"}


def needs_server(item):
    # A parameter may be the name of a fixture, which the test fetches when it runs.
    parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
    names = [*item.fixturenames, *(value for value in parameters if isinstance(value, str))]
    return _starts_server(item.function) or any(_fixture_starts(item, name) for name in names)


def _fixture_starts(item, name):
    return any(
        _starts_server(fixture.func)
        or any(_fixture_starts(item, other) for other in fixture.argnames if other != name)
        for fixture in item.session._fixturemanager.getfixturedefs(name, item) or ()
    )


@cache
def _starts_server(function):
    waiting, seen = [inspect.unwrap(function)], set()
    while waiting:
        helper = waiting.pop()
        if helper in seen or not helper.__module__.startswith("tests."):
            continue
        seen.add(helper)
        names = set(_names(helper.__code__))
        if names & STARTERS:
            return True
        for name in names:
            waiting += _functions(helper.__globals__.get(name), names)
    return False


def _names(code):
    """The global names and the attributes that a function and its inner functions use."""
    yield from code.co_names
    for inner in filter(inspect.iscode, code.co_consts):
        yield from _names(inner)


def _functions(value, names):
    """A function itself, all the methods of a class, or a module's functions with these names."""
    if inspect.ismodule(value):
        members = [vars(value).get(name) for name in names]
    else:
        members = vars(value).values() if inspect.isclass(value) else [value]
    return [inspect.unwrap(member) for member in members if inspect.isfunction(member)]

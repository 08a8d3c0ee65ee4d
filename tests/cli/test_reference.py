"""docs/commands.md is generated. `python -m tests.cli.test_reference` writes it."""

from pathlib import Path

import click

from leadline.cli import main

PAGE = Path(__file__).parents[2] / "docs" / "commands.md"
OPENING = """# Commands

Generated from `--help` by `python -m tests.cli.test_reference`.
"""


def sections(command, name, parent=None):
    context = click.Context(command, parent, name, terminal_width=96, **command.context_settings)
    yield f"\n## {context.command_path}\n\n```\n{command.get_help(context)}\n```\n"
    if isinstance(command, click.Group):
        for child in command.list_commands(context):
            yield from sections(command.get_command(context, child), child, context)


def reference():
    return OPENING + "".join(sections(main, "leadline"))


def test_the_command_reference_is_current():
    assert PAGE.read_text(encoding="utf-8") == reference()


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")

"""The command line: arguments in, results out."""

import importlib
import pkgutil

import click

from leadline.cli import commands


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="leadline")
def main() -> None:
    """Measure how much context a local model can really use, and keep requests inside it."""


for _module in pkgutil.iter_modules(commands.__path__):
    main.add_command(importlib.import_module(f"{commands.__name__}.{_module.name}").command)

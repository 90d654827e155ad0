"""The command-line interface."""

from calslope.cli.commands import main

__all__ = ["main"]

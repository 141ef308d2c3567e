"""The `betahat` command. A subcommand parses its arguments, calls the library and shows the answer."""

from betahat.cli.app import main

__all__ = ["main"]

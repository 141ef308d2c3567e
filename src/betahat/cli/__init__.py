"""The `betahat` command. A subcommand parses, calls the library and shows the answer."""

from betahat.cli.app import main

__all__ = ["main"]

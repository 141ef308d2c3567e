"""The `betahat` command, built from the table of commands."""

from betahat.cli.app import main

__all__ = ["main"]

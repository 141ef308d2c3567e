"""What a server needs to run many fits at once in one process."""

from betahat.passes.threads import blas

__all__ = ["blas"]

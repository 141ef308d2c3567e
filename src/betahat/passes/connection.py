"""Finding a Dask cluster: the caller's client, a scheduler's address, or one on this machine."""

import atexit
import logging
import threading
from contextlib import suppress
from typing import Any

from betahat.errors import BetahatError, OptionError, import_extra
from betahat.messages import Text
from betahat.parallel import thread_count

CONNECTING_SECONDS = 4
# After Ctrl-C, a worker would first finish its part.
_CLOSING_SECONDS = 1
_LOCAL_SETTINGS = {
    # The caller's own tables count toward this worker's memory, and must not stop it.
    "distributed.worker.memory.pause": False,
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
}

_lock = threading.Lock()
# A fit goes back to its rows long after it was made, so these stay open until the process ends.
_clients: dict[str | None, Any] = {}


def connect(scheduler: Any = None) -> Any:
    """A running client for `scheduler`: a client, a cluster, an address, or `None` for any."""
    distributed = import_extra("distributed", "dask", Text("cluster.purpose"))
    if scheduler is None:
        scheduler = _current(distributed)
    if isinstance(scheduler, distributed.Client):
        if scheduler.asynchronous or not is_open(scheduler):
            raise OptionError(Text("cluster.unusable_client"))
        return scheduler
    address = getattr(scheduler, "scheduler_address", scheduler)
    if address is not None and not (isinstance(address, str) and address.strip()):
        raise OptionError(Text("cluster.not_a_scheduler", value=repr(scheduler)[:60]))
    with _lock:
        if address not in _clients or not is_open(_clients[address]):
            client = _start(distributed) if address is None else _reach(distributed, address)
            atexit.register(_close, client)
            _clients[address] = client
        return _clients[address]


def is_open(client: Any) -> bool:
    return bool(client.status == "running")


def _current(distributed: Any) -> Any:
    import dask

    with suppress(ValueError):
        if is_open(client := distributed.Client.current()):
            return client
    return dask.config.get("scheduler-address", None)


def _reach(distributed: Any, address: str) -> Any:
    try:
        return distributed.Client(address, timeout=CONNECTING_SECONDS, set_as_default=False)
    except OSError:
        raise BetahatError(Text("cluster.unreachable", address=address)) from None
    except (ValueError, TypeError, OverflowError, RuntimeError) as error:
        raise OptionError(Text("cluster.bad_address", address=address, reason=str(error))) from None


def _start(distributed: Any) -> Any:
    """Workers on threads: processes would each run again a script that has no main guard."""
    import dask

    import_extra("cryptography", "dask", Text("cluster.purpose"))
    with dask.config.set(_LOCAL_SETTINGS):
        cluster = distributed.LocalCluster(
            n_workers=1,
            threads_per_worker=thread_count(),
            processes=False,
            # Whoever reaches a scheduler can run code, so it admits only this process's own key.
            protocol="tls://",
            security=distributed.Security.temporary(),
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            silence_logs=logging.CRITICAL,
        )
    atexit.register(_close, cluster)
    return distributed.Client(cluster, set_as_default=False)


def _close(resource: Any) -> None:
    from distributed.utils import silence_logging_cmgr

    # A client whose scheduler has gone would log a traceback, when all work is long done.
    with silence_logging_cmgr(logging.CRITICAL), suppress(OSError):
        resource.close(timeout=_CLOSING_SECONDS)

"""Connect to a Dask cluster, and check that it can run this installation's jobs. This module requires Dask."""

import asyncio
import logging
import warnings
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from typing import Any

from distributed import Client, Security, rpc
from distributed.comm import get_address_host_port
from distributed.versions import VersionMismatchWarning

from ids_core.exceptions import InputError
from ids_core.persistence import get_software_versions
from ids_core.utils import format_list

CONNECT_TIMEOUT_SECONDS = 5.0
FIRST_WORKER_TIMEOUT_SECONDS = 10.0


@contextmanager
def connect_client(address: str) -> Iterator[Any]:
    """Yield a client of the scheduler at `address`. Closing the client cancels all of its tasks."""
    try:
        host, port = get_address_host_port(address)
    except (ValueError, NotImplementedError):
        host, port = "", 0
    if not host or not 0 < port < 2**16:
        raise InputError(f"'{address}' is not the address of a Dask scheduler, which has the form tcp://HOST:PORT.")
    with ExitStack() as stack:
        for logger in map(logging.getLogger, ("distributed", "distributed.client")):
            stack.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.CRITICAL + 1)  # It would log a traceback for a failure that InputError reports.
        stack.enter_context(warnings.catch_warnings(action="ignore", category=VersionMismatchWarning))
        try:
            with ThreadPoolExecutor(1) as executor:  # In a notebook, this thread already runs an event loop.
                executor.submit(asyncio.run, _probe_scheduler(address)).result()
            client = Client(address, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False)
        except Exception as error:  # The type depends on the protocol, and on what else listens on the port.
            reason = str(error.__cause__ or error).rpartition(">: ")[2] or "The connection timed out"
            raise InputError(
                f"No Dask scheduler answers at {address}. Give the address that `dask scheduler` prints. ({reason})"
            ) from None
        yield stack.enter_context(closing(client))


async def _probe_scheduler(address: str) -> None:
    """Raise unless a scheduler answers. `Client` would wait forever on a silent server, such as Dask's dashboard."""
    connection = rpc(address, timeout=CONNECT_TIMEOUT_SECONDS, connection_args=Security().get_connection_args("client"))
    async with asyncio.timeout(CONNECT_TIMEOUT_SECONDS + 1), connection:
        if (server_type := (await connection.identity())["type"]) != "Scheduler":
            raise ConnectionError(f"The server is a Dask {server_type}")


def validate_cluster(address: str) -> None:
    """Raise `InputError` unless the cluster at `address` has workers, all with the software of this process."""
    with connect_client(address) as client:
        try:
            client.wait_for_workers(1, timeout=FIRST_WORKER_TIMEOUT_SECONDS)
        except TimeoutError:
            raise InputError(
                f"The Dask cluster at {address} has no workers. Start one with `dask worker {address}`."
            ) from None
        replies = client.run(get_software_versions, on_error="return")
        try:
            client.run_on_scheduler(get_software_versions)  # The scheduler unpickles the tasks, but runs none.
        except Exception as error:
            raise _build_import_error(f"scheduler at {address}", error) from None
    for worker_address, reply in replies.items():
        if not isinstance(reply, Exception):
            validate_worker_versions(worker_address, reply, get_software_versions())
        elif not isinstance(reply, OSError):  # An OSError means that the worker has just left the cluster.
            raise _build_import_error(f"worker at {worker_address}", reply)


def _build_import_error(process_name: str, error: Exception) -> InputError:
    return InputError(
        f"The Dask {process_name} cannot import this version of Flowgain ({error}). Install it there, and restart it."
    )


def validate_worker_versions(address: str, versions: Mapping[str, str], client_versions: Mapping[str, str]) -> None:
    """Raise `InputError` if the worker at `address` has other software, since runs are stored under the client's."""
    if differences := [
        f"{name} {versions.get(name, 'missing')} instead of {client_versions.get(name, 'none')}"
        for name in {**client_versions, **versions}
        if versions.get(name) != client_versions.get(name)
    ]:
        raise InputError(
            f"The Dask worker at {address} has other software than this machine: {format_list(differences)}. "
            "Install the same versions on both, and restart the worker."
        )

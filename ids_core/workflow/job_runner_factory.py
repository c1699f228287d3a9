"""Choose between this machine and a Dask cluster. Dask is optional, so it is imported only for a cluster."""

from functools import partial
from importlib.util import find_spec

from ids_core.exceptions import InputError
from ids_core.workflow.job_runners import JobRunner, run_jobs_concurrently


def create_job_runner(dask_scheduler: str | None) -> JobRunner:
    """Return the runner for workflows that have a `LocalExecutor`. An unusable cluster raises `InputError`."""
    if dask_scheduler is None:
        return run_jobs_concurrently
    if not isinstance(dask_scheduler, str):
        raise InputError(f"dask_scheduler must be an address such as 'tcp://HOST:PORT', not {dask_scheduler!r}.")
    if not find_spec("distributed"):
        raise InputError('Dask is not installed. In your clone of Flowgain, run: pip install -e ".[dask]"')
    from ids_core.workflow.dask_connection import validate_cluster
    from ids_core.workflow.dask_runner import run_jobs_on_cluster

    validate_cluster(dask_scheduler)
    return partial(run_jobs_on_cluster, dask_scheduler)

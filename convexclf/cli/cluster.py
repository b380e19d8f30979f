"""`--scheduler`: the data stays on a Dask cluster."""

import contextlib
from collections.abc import Iterator
from importlib.util import find_spec

from convexclf.errors import InputError


@contextlib.contextmanager
def connected(address: str | None) -> Iterator[None]:
    if address is None:
        yield
        return
    if find_spec("distributed") is None:
        raise InputError(
            "--scheduler needs Dask", advice="install convexclf with its extra, as in pip install '.[dask]'"
        )
    from distributed import Client

    try:
        client = Client(address)
    except (OSError, ValueError) as error:
        raise InputError(f"--scheduler {address}: no scheduler answers there", advice="check its address") from error
    with client:
        if not client.nthreads():
            raise InputError(
                f"--scheduler {address}: the scheduler has no workers", advice="start some with dask worker"
            )
        yield

"""Every private name of Ray that ozonelab uses, and why. tests/sweep/test_runner.py fails when Ray changes one."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

SPARED_PROCESSES = ("start_monitor", "start_api_server", "start_log_monitor")


def keep_to_loopback() -> None:
    """Ray reads its setting for this when it is imported, which the calling program may have done."""
    from ray._private import ray_constants

    ray_constants.ENABLE_RAY_CLUSTER = False


@contextmanager
def without_helper_processes() -> Iterator[None]:
    """The usage reporter asks cloud metadata addresses, and it, the autoscaler and the log relay take seconds to start.

    A private Ray needs none of them, and no option leaves them out.
    """
    from ray._private.node import Node

    with ExitStack() as stack:
        for name in SPARED_PROCESSES:
            stack.enter_context(_switched_off(Node, name))
        yield


@contextmanager
def without_error_relay() -> Iterator[None]:
    """Ray would print each lost worker among the results, and a failure must be one line. The pool reports them."""
    from ray._private import worker

    with _switched_off(worker, "listen_error_messages"):
        yield


def forget_token() -> None:
    """Ray keeps the first token that it finds for as long as the process lives, and each private Ray has its own."""
    from ray._private.authentication.authentication_token_setup import AuthenticationTokenLoader

    AuthenticationTokenLoader.instance().reset_cache()


def node_runs_here() -> bool:
    """Without one, joining a cluster fails only after a long wait."""
    from ray._private import services

    return bool(services.find_node_ids())


def upload_packages(client: Any, folders: Iterable[Path]) -> list[str]:
    """Their addresses on the cluster. Ray drops one that is not asked for in ten minutes, as on a slow line."""
    addresses = []
    for folder in folders:
        addresses.append(
            client._upload_package_if_needed(str(folder), include_gitignore=False, include_parent_dir=True)
        )
        for address in addresses:
            client._package_exists(address)
    return addresses


@contextmanager
def _switched_off(owner: object, name: str) -> Iterator[None]:
    original = getattr(owner, name)
    setattr(owner, name, lambda *arguments, **options: None)
    try:
        yield
    finally:
        setattr(owner, name, original)

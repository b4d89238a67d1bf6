"""Running one small task on a Spark executor."""

import logging
import multiprocessing
import socket
from functools import partial

from cmspop.errors import CmspopError, describe_error
from cmspop.settings import Settings
from cmspop.spark.launch import command_master
from cmspop.storage import Storage

MINUTES = 5


def try_executor(settings: Settings, input_file: str | None) -> str:
    """In a process that can be ended, because Spark waits for ever for a queue that has no room."""
    master = command_master(settings)
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        answer = pool.apply_async(_drive, (settings, input_file, logging.getLogger("cmspop").level))
        try:
            return f"{master}: {answer.get(MINUTES * 60)}"
        except multiprocessing.TimeoutError:
            raise CmspopError(
                f"{master} ran no task in {MINUTES} minutes: see that it is up, that its queue has room, "
                "and that its nodes can reach this host's ports"
            ) from None


def _drive(settings: Settings, input_file: str | None, log_level: int) -> str:
    from cmspop.spark.session import spark_session

    logging.basicConfig(level=logging.CRITICAL)
    logging.getLogger("cmspop").setLevel(log_level)
    task = partial(_read_archive, settings.storage, settings.under_root(""))
    with spark_session(settings, "check") as spark:
        [(worked, said)] = spark.context.parallelize([input_file], 1).map(task).collect()
    if not worked:
        raise CmspopError(said)
    return said


def _read_archive(storage: Storage, root: str, input_file: str | None) -> tuple[bool, str]:
    """Runs on the executor. With no input to read, it lists the root."""
    import cmspop.spark.scan  # noqa: F401  It loads the native libraries that every job needs.

    host = socket.gethostname()
    try:
        if input_file:
            with storage.open_file(input_file) as file:
                file.read(1)
        elif not storage.is_folder(root):
            return False, f"a task on {host} finds no folder {root}: the setting `root` must be a path that nodes share"
    except OSError as error:
        return False, f"a task on {host} cannot read {describe_error(error)}. Nodes need the driver's access to it"
    return True, f"a task on {host} imported cmspop and read {input_file or root}"

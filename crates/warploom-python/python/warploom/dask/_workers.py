"""Which device a worker has."""

import asyncio
import getpass
import itertools
import os
import tempfile
import threading
from pathlib import Path
from typing import Any

import locket
from distributed import Client, Worker, WorkerPlugin, get_worker

import warploom as wl

# Those that 'auto' prefers come first.
_DRIVERS = ["cuda", "hip", "metal", "vulkan", "dx12", "opencl"]

_OPENING = threading.Lock()

# This process's place among the host's workers, as a lock that ends with the process.
_seat: Any = None


def connect(address: Any = None, **options: Any) -> Client:
    """A client of the scheduler at this address or, without one, of a new LocalCluster.

    Each worker opens its device as it starts, and so does any that joins later. The options are those of
    distributed.Client, which passes the rest to LocalCluster.
    """
    client = Client(address, **options)
    try:
        client.register_plugin(_Opener())
    except BaseException:
        client.close()
        raise
    return client


def device() -> wl.Device:
    """The device for a task: its worker's, or the default one where no worker runs it."""
    try:
        get_worker()
    except ValueError:
        return wl.default_device()
    return _own_device()


class _Opener(WorkerPlugin):
    name = "warploom"
    idempotent = True

    async def setup(self, worker: Worker) -> None:
        await asyncio.to_thread(_own_device)


def _own_device() -> wl.Device:
    """The first call makes it the process's default, so the user's own tasks get it too."""
    global _seat
    with _OPENING:
        if _seat is None and len(choices := _choices()) > 0:
            number, seat = _take_seat()
            try:
                wl.set_default_device(choices[number % len(choices)])
            except BaseException:
                seat.release()
                raise
            _seat = seat
    return wl.default_device()


def _choices() -> list[str]:
    """The devices to spread over: those of the driver in WARPLOOM_DEVICE, or else the best driver's real GPUs."""
    asked = os.environ.get("WARPLOOM_DEVICE", "").lower() or "auto"
    if asked not in [*_DRIVERS, "auto"]:
        return []
    found = [
        it
        for it in wl.devices()
        if it["driver"] == asked or (asked == "auto" and it["kind"] != "software")
    ]
    for driver in _DRIVERS:
        own = [it for it in found if it["driver"] == driver]
        # A card is worth more than the graphics in a processor, and that more than software.
        for kind in ["discrete", "integrated", "software"]:
            if ids := [it["id"] for it in own if it["kind"] == kind]:
                return ids
    return []


def _take_seat() -> tuple[int, Any]:
    """The lowest number that no live worker of this user has on this host. One that replaces another gets its number."""
    user = os.getuid() if hasattr(os, "getuid") else getpass.getuser()
    folder = Path(tempfile.gettempdir(), f"warploom-workers-{user}")
    folder.mkdir(mode=0o700, exist_ok=True)
    for number in itertools.count():
        seat = locket.lock_file(str(folder / str(number)), timeout=0)
        try:
            seat.acquire()
        except locket.LockError:
            continue
        return number, seat
    raise AssertionError

"""Starts child processes, and ends them with everything that they started."""

import asyncio
import contextlib
import ctypes
import os
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import aiohttp
import psutil

from .settings import LOGS, ROOT, HarnessError

Command = Sequence[str | Path]

_PR_SET_CHILD_SUBREAPER = 36
_started: list[asyncio.subprocess.Process] = []


def adopt_orphans() -> None:
    """Keeps a process among our descendants when its parent dies, so that `end_all` finds it."""
    if ctypes.CDLL(None, use_errno=True).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) != 0:
        raise OSError(ctypes.get_errno(), "prctl")


async def spawn(command: Command, **options: Any) -> asyncio.subprocess.Process:
    defaults: dict[str, Any] = {"cwd": ROOT, "stdin": asyncio.subprocess.DEVNULL}
    process = await asyncio.create_subprocess_exec(*command, **(defaults | options))
    _started.append(process)
    return process


async def spawn_logged(
    name: str, command: Command, env: Mapping[str, str], **options: Any
) -> asyncio.subprocess.Process:
    with (LOGS / f"{name}.log").open("ab") as log:
        return await spawn(command, env=env, stdout=log, stderr=log, **options)


async def run_logged(name: str, command: Command, env: Mapping[str, str]) -> None:
    process = await spawn_logged(name, command, env)
    if await process.wait() != 0:
        raise _failure(name, "failed")


async def until_serving(name: str, process: asyncio.subprocess.Process, url: str) -> None:
    """Polls, as neither MiniStack nor OpenSearch signals that it is ready."""
    try:
        async with asyncio.timeout(300), aiohttp.ClientSession() as http:
            while process.returncode is None:
                with contextlib.suppress(aiohttp.ClientError):
                    async with http.get(url, raise_for_status=True):
                        return
                await asyncio.sleep(0.25)
    except TimeoutError:
        raise _failure(name, "did not start in five minutes") from None
    raise _failure(name, "exited")


def _failure(name: str, what: str) -> HarnessError:
    log = LOGS / f"{name}.log"
    tail = "\n".join(log.read_text(errors="replace").splitlines()[-40:])
    return HarnessError(f"{name} {what}. The end of {log}:\n{tail}")


async def kill_program(program: str) -> int:
    """Kills our descendants that run `program`, and their children, as Lambda would."""
    found, children = [], []
    for process in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.NoSuchProcess):
            # A script's path comes second, after its interpreter.
            if program in [Path(word).name for word in process.cmdline()[:2]]:
                children += process.children(recursive=True)
                found.append(process)
    await asyncio.gather(*map(_kill, found + children))
    return len(found)


async def _kill(process: psutil.Process) -> None:
    """Returns once the process is dead, so that nothing is handed to it afterwards."""
    loop = asyncio.get_running_loop()
    dead = asyncio.Event()
    with contextlib.suppress(psutil.NoSuchProcess, ProcessLookupError):
        handle = os.pidfd_open(process.pid)
        try:
            process.kill()
            loop.add_reader(handle, dead.set)
            await dead.wait()
        finally:
            loop.remove_reader(handle)
            os.close(handle)


async def end_all() -> None:
    # A process may start another between being listed and being killed.
    while alive := [p for p in psutil.Process().children(recursive=True) if is_alive(p.pid)]:
        await asyncio.gather(*map(_kill, alive))
    while _started:
        await _started.pop().wait()
    psutil.wait_procs(psutil.Process().children())


def is_alive(pid: int) -> bool:
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def link_or_copy(source: str | Path, destination: str | Path) -> None:
    """Gives a program a second path, cheaply where both are on one file system."""
    try:
        os.link(Path(source).resolve(), destination)
    except OSError:
        shutil.copy2(source, destination)

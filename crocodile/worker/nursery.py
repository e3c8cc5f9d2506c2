"""The process that forks workers, reaps them, and kills them if the supervisor dies.

It holds no store connection and no job code, so a worker starts clean and in a millisecond or two.
"""

import fcntl
import gc
import os
import select
import signal
import socket
import struct
import sys
from contextlib import suppress
from typing import NoReturn

from crocodile.project.folder import Project
from crocodile.worker import sweep

REQUEST = struct.Struct("cI")
"""An operation and the worker's number. A spawn comes with its work socket, control socket and output pipe."""
SPAWN, TERMINATE, KILL = b"s", b"t", b"k"
NEWS = struct.Struct("cIq")
"""What happened, the worker's number, and its pid or its exit code."""
BORN, DIED = b"b", b"d"
_DISMISSED = 213
"""The exit status of a worker that ended in good order. Not 0, with which job code may end one too."""
_USUAL_GC_THRESHOLD = 2000
_HANDLED = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGIO, signal.SIGCONT, signal.SIGCHLD)


def fork_nursery(project: Project, mark: str, presence: int | None) -> socket.socket:
    ours, theirs = socket.socketpair()
    sys.stdout.flush()
    if os.fork():
        theirs.close()
        return ours
    try:
        gc.freeze()  # The supervisor's garbage must never close a descriptor here, where its number is reused.
        os.setsid()
        signal.set_wakeup_fd(-1)
        _close_all_but(theirs.fileno(), *([] if presence is None else [presence]))
        ours.detach()
        _Nursery(project, mark, theirs).run()
    except BaseException:
        sys.excepthook(*sys.exc_info())
    os._exit(0)


def _close_all_but(*kept: int) -> None:
    low = 3
    for fd in sorted(kept):
        os.closerange(low, fd)
        low = fd + 1
    os.closerange(low, max(map(int, os.listdir("/dev/fd"))) + 1)


def _die_when_closed(pipe: int) -> None:
    """Has Linux kill this process group when the nursery dies, even if job code never lets go of the interpreter."""
    with suppress(AttributeError, OSError):
        fcntl.fcntl(pipe, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(pipe, fcntl.F_SETOWN, -os.getpid())
        fcntl.fcntl(pipe, fcntl.F_SETFL, os.O_ASYNC)


class _Nursery:
    def __init__(self, project: Project, mark: str, channel: socket.socket) -> None:
        # Imported here, on another core, while the supervisor opens its store.
        from crocodile.worker.process import serve

        self._serve, self._project, self._mark, self._channel = serve, project, mark, channel
        gc.freeze()  # Collections would otherwise write to, and so copy, every shared page.
        gc.set_threshold(_USUAL_GC_THRESHOLD)
        self._pids: dict[int, int] = {}
        self._lifelines: dict[int, int] = {}
        self._news = bytearray()

    def run(self) -> None:
        # A signal meant for the whole service must leave this process to clean up.
        for signum in _HANDLED:
            signal.signal(signum, lambda *_: None)
        channel, (signalled, wake) = self._channel.fileno(), os.pipe()
        os.set_blocking(wake, False)
        signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
        try:
            while True:
                readable, writable, _ = select.select([channel, signalled], [channel] if self._news else [], [])
                if signalled in readable:
                    os.read(signalled, 4096)
                    self._reap()
                if channel in readable and not self._obey():
                    return
                if writable:
                    del self._news[: self._channel.send(self._news[:1024])]
        except ConnectionError:
            pass
        finally:
            for pid in self._pids.values():
                sweep.signal_group(pid, signal.SIGSTOP)
            for number, pid in self._pids.items():
                sweep.kill_worker(pid, f"{self._mark}/{number}")
                os.waitpid(pid, 0)

    def _obey(self) -> bool:
        request, fds, _, _ = socket.recv_fds(self._channel, REQUEST.size, 3)
        if not request:
            return False
        operation, number = REQUEST.unpack(request)
        if operation == SPAWN:
            self._spawn(number, fds)
        elif number in self._pids and operation == TERMINATE:
            sweep.signal_group(self._pids[number], signal.SIGTERM)
        elif number in self._pids:
            sweep.kill_worker(self._pids[number], f"{self._mark}/{number}")
        return True

    def _spawn(self, number: int, fds: list[int]) -> None:
        try:
            fds += os.pipe()
            pid = os.fork()
        except OSError:
            self._news += NEWS.pack(DIED, number, os.EX_OSERR)
        else:
            if not pid:
                self._become_worker(number, *fds[:4])
            with suppress(OSError):  # The worker does it too, and may be gone already.
                os.setpgid(pid, pid)
            self._pids[number], self._lifelines[number] = pid, fds.pop()
            self._news += NEWS.pack(BORN, number, pid)
        for fd in fds:
            os.close(fd)

    def _become_worker(self, number: int, work: int, control: int, output: int, lifeline: int) -> NoReturn:
        try:
            os.setpgid(0, 0)
            signal.set_wakeup_fd(-1)
            for signum in _HANDLED:
                signal.signal(signum, signal.SIG_DFL)
            os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
            os.dup2(output, 1)
            os.dup2(output, 2)
            _die_when_closed(lifeline)
            _close_all_but(work, control, lifeline)
            os.set_inheritable(work, False)
            os.set_inheritable(control, False)
            os.environ[sweep.FAMILY_MARK] = self._mark
            os.environ[sweep.WORKER_MARK] = f"{self._mark}/{number}"
            self._serve(self._project, socket.socket(fileno=work), socket.socket(fileno=control))
            os._exit(_DISMISSED)
        except BaseException:
            sys.excepthook(*sys.exc_info())
        finally:
            os._exit(1)

    def _reap(self) -> None:
        while self._pids:
            pid, status = os.waitpid(-1, os.WNOHANG)
            if not pid:
                return
            number = next(number for number, known in self._pids.items() if known == pid)
            del self._pids[number]
            os.close(self._lifelines.pop(number))
            sweep.signal_group(pid, signal.SIGKILL)
            if (code := os.waitstatus_to_exitcode(status)) != _DISMISSED:
                sweep.kill_all(None, {sweep.WORKER_MARK: f"{self._mark}/{number}"})
            self._news += NEWS.pack(DIED, number, code)

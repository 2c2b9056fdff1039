"""Noticing a call into a user's environment that does not return, and cutting it short when the command is stopped.

A thread looks at the main thread's stack now and then, so a call that does return pays nothing.
"""

import faulthandler
import os
import re
import signal
import sys
import sysconfig
import threading
import time
import traceback
from collections.abc import Callable, Iterable
from types import CodeType, FrameType
from typing import Any

HURRY = signal.SIGUSR1
"""Tells a worker that its work is being stopped, though it is not to stop by itself."""

Notify = Callable[[int | None, str], None]
"""Takes the run's row in its group, if that is known, and what to say of it."""


NOTICE_SECONDS = 30.0
_PATIENCE_SECONDS = 5.0, 0.5  # once stopping: with the first call, and with those after one was cut short
_TICK_SECONDS = 0.25
_watched: dict[CodeType, str] = {}


class Stalled(BaseException):
    """Raised inside the call. It is no Exception, as a loop that retries would swallow that."""


def watched[Method: Callable[..., object]](name: str) -> Callable[[Method], Method]:
    """Marks a method of an object that has its run's row as `run`. Notices call it by this name."""

    def mark(method: Method) -> Method:
        _watched[method.__code__] = name
        return method

    return mark


def _watched_call(frame: FrameType | None) -> FrameType | None:
    while frame and frame.f_code not in _watched:
        frame = frame.f_back
    return frame


def _place(innermost_first: Iterable[tuple[str, Any, str]]) -> str:
    """The innermost line that is not in Python's own library, which is the one that a user knows."""
    lines, library = list(innermost_first), sysconfig.get_path("stdlib")
    own = (line for line in lines if "-packages/" in line[0] or not line[0].startswith((library, "<")))
    file, number, function = next(own, lines[0])
    source = traceback.FrameSummary(file, int(number), function).line
    return f"{file}, line {number}, in {function}" + (f": {source}" if source else "")


def _place_of(frame: FrameType | None) -> str:
    return _place((f.f_code.co_filename, number, f.f_code.co_name) for f, number in traceback.walk_stack(frame))


class Watch:
    def __init__(self, notices: int, stopping: Callable[[], bool], pass_on: Callable[[], None]) -> None:
        """Writes to the descriptor `notices`, for `relay`. `pass_on` sends HURRY to this process's workers."""
        self._notices, self._stopping, self._pass_on = notices, stopping, pass_on
        self._hurried = self._has_cut = False
        self._to_cut: FrameType | None = None
        signal.signal(HURRY, self._hurry)
        threading.Thread(target=self._look, daemon=True).start()

    def _hurry(self, _: int, frame: FrameType | None) -> None:
        self._hurried = True
        if self._to_cut and _watched_call(frame) is self._to_cut:
            name, self._to_cut, self._has_cut = _watched[self._to_cut.f_code], None, True
            raise Stalled(f"it was stopped while the environment's {name} waited at {_place_of(frame)}")

    def _look(self) -> None:
        main = threading.main_thread().ident or 0
        call, since, told = None, 0.0, False
        while True:
            # Compiled code that keeps the interpreter's lock halts this thread, but not faulthandler's.
            faulthandler.dump_traceback_later(1.3 * NOTICE_SECONDS, file=self._notices)
            time.sleep(_TICK_SECONDS)
            frame, before = sys._current_frames().get(main), call
            if (call := _watched_call(frame)) is not before:
                since, told = time.monotonic(), False
            waited = time.monotonic() - since
            if call and waited >= NOTICE_SECONDS and not told:
                told, name = True, _watched[call.f_code]
                text = f"the environment's {name} has not returned for {waited:.0f} s. It waits at {_place_of(frame)}"
                os.write(self._notices, f"{call.f_locals['self'].run}:{text}\n".encode(errors="replace"))
            if self._hurried or self._stopping():
                self._pass_on()
                if call and waited >= _PATIENCE_SECONDS[self._has_cut]:
                    self._to_cut = call
                    signal.pthread_kill(main, HURRY)
            del frame  # or its locals would outlive it


def relay(notices: int, notify: Notify) -> None:
    """Read what the watches of some processes write, until they have all ended."""
    while first := os.read(notices, 1):
        time.sleep(_TICK_SECONDS)  # faulthandler writes in many pieces
        text = (first + os.read(notices, 2**16)).decode(errors="replace")
        for run, notice in re.findall(r"^(\d+):(.*)", text, re.MULTILINE):
            notify(int(run), notice)
        if lines := re.findall(r'^  File "(.*)", line (\d+) in (.*)', text.rpartition("Thread 0x")[2], re.MULTILINE):
            notify(None, f"a call has not returned for {1.3 * NOTICE_SECONDS:.0f} s. It waits at {_place(lines)}")

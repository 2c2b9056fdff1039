"""Making sure that a request to stop arrives."""

import signal
import sys
import threading


def terminate_main_thread() -> None:
    """Unlike a signal to the whole process, this always wakes it from a blocking call."""
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)


def repeat_when_lost(ending: type[BaseException]) -> None:
    """Python drops what a signal's handler raises inside a finaliser. When it drops this, send SIGTERM again."""
    usual = sys.unraisablehook

    def notice(lost: sys.UnraisableHookArgs) -> None:
        if lost.exc_type is ending:
            threading.Timer(0.01, terminate_main_thread).start()
        else:
            usual(lost)

    sys.unraisablehook = notice

import os
import time

from asp_explain.runtime.budget import Budget
from asp_explain.runtime.interpreters import Interpreters


def where(parent):
    return os.getpid()


def crash_elsewhere(parent):
    if os.getpid() != parent:
        os._exit(1)
    return parent


def once_ready(lanes):
    while lanes._free.qsize() < 2:
        time.sleep(0.01)
    return {lanes(os.getpid()) for _ in range(4)}


def test_work_reaches_another_process():
    with Interpreters(where, 1, Budget()) as lanes:
        assert len(once_ready(lanes)) == 2


def test_what_a_process_cannot_do_is_done_here():
    for function in crash_elsewhere, lambda _: os.getpid():
        with Interpreters(function, 1, Budget()) as lanes:
            assert once_ready(lanes) == {os.getpid()}

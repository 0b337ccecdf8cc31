"""Run goldentool with a fault at its nth step that changes a file or calls git.

Usage: faulty.py FAULT N ARGUMENT...   Prints `reached` if there was such a step.
"""

import errno
import os
import signal
import sys

from goldentool.cli.main import main
from goldentool.suite import journal

fault, remaining = sys.argv.pop(1), int(sys.argv.pop(1))
started = False
fsync = os.fsync


def strike():
    global remaining
    remaining -= 1
    if remaining == 0:
        os.write(1, b"reached\n")
        if fault == "ENOSPC":
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        os.kill(os.getpid(), getattr(signal, fault))


def audit(event, arguments):
    global started
    started = started or (event == "os.mkdir" and journal.FOLDER in str(arguments[0]))
    if started and fault != "ENOSPC" and event in ("os.rename", "os.mkdir", "subprocess.Popen"):
        strike()


def failing_fsync(descriptor):
    os.ftruncate(descriptor, 10) if remaining == 1 else fsync(descriptor)
    strike()


sys.addaudithook(audit)
os.fsync = failing_fsync
main()

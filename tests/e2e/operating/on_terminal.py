"""Runs a command with its standard error on a pseudo-terminal, and copies what that shows to its own.

With ``both`` before the command, its standard output goes to the terminal too.
"""

import contextlib
import fcntl
import os
import struct
import subprocess
import sys
import termios

screen, terminal = os.openpty()
fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("HHHH", 24, 100, 0, 0))
child = subprocess.Popen(sys.argv[2:], stdout=terminal if sys.argv[1] == "both" else None, stderr=terminal)
os.close(terminal)
# Linux ends the output with an error.
with contextlib.suppress(OSError):
    while shown := os.read(screen, 4096):
        sys.stderr.buffer.write(shown)
sys.exit(child.wait())

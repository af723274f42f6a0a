"""Runs a command, and prints its exit status, seconds, CPU seconds and peak bytes.

It is a small process of its own, because a child's peak starts at its parent's.
"""

import os
import sys
import time

if __name__ == "__main__":
    start = time.perf_counter()
    to_stderr = [(os.POSIX_SPAWN_DUP2, 2, 1)]
    child = os.posix_spawnp(
        sys.argv[1], sys.argv[1:], os.environ, file_actions=to_stderr
    )
    _, status, usage = os.wait4(child, 0)
    wall, cpu = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
    print(os.waitstatus_to_exitcode(status), wall, cpu, usage.ru_maxrss * 1024)

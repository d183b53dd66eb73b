"""Runs a command, and prints its wall seconds, CPU seconds and the peak GB of its largest process. Linux only.

This is a separate, small process because a child's ru_maxrss starts at its parent's resident size.
"""

import resource
import subprocess
import sys
import time

if __name__ == "__main__":
    start = time.perf_counter()
    exit_status = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL).returncode
    seconds, usage = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    print(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e9)
    sys.exit(exit_status)

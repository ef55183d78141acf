"""Settings of the process that suit a long-lived daemon."""

import ctypes
import gc
import platform
import sys

# From malloc.h.
_TRIM_THRESHOLD = -1
_TOP_PAD = -2
_MMAP_THRESHOLD = -3
_ARENA_MAX = -8


def tune_process() -> None:
    sys.setswitchinterval(0.002)  # so that a busy worker delays an answer by two milliseconds, not five
    gc.set_threshold(50_000)  # a batch makes many lists and no cycles, so frequent collections only scan them in vain
    if platform.libc_ver()[0] == "glibc":
        # Each step frees arrays that the next one needs again. Returning them to the kernel costs a tenth of the CPU.
        for option, megabytes in (_TRIM_THRESHOLD, 32), (_TOP_PAD, 8), (_MMAP_THRESHOLD, 8):
            ctypes.CDLL(None).mallopt(option, megabytes << 20)
        ctypes.CDLL(None).mallopt(_ARENA_MAX, 1)  # or each thread would keep its own freed memory from the others

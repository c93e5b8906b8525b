"""Probes for a sticky GPU error, and measures the use of GPU memory."""

from __future__ import annotations

import gc
import sys
from typing import Any, NamedTuple

# An allowance for a process's context and the code that it loads. The driver only tells how much
# all processes hold together, and in a container NVML does not know a process by its own id.
_CONTEXT_BYTES = 1 << 30
# A smaller cache is not worth the time that it takes to fill it again.
_KEPT_BYTES = 512 << 20


def _cuda() -> Any:
    """torch.cuda, or None if that has no context."""
    cuda: Any = getattr(sys.modules.get("torch"), "cuda", None)
    return cuda if hasattr(cuda, "is_initialized") and cuda.is_initialized() is True else None


def gpu_error() -> str | None:
    """Empty if the GPU is well, and None if torch has no context on one."""
    cuda = _cuda()
    if cuda is None:
        return None
    try:
        cuda.synchronize()
    except Exception as error:
        return str(error) or repr(error)
    return ""


class _Allocator(NamedTuple):
    """The state of torch's allocator, in bytes."""

    held: int = 0  # With its cache.
    in_use: int = 0
    most_held: int = 0
    ever_taken: int = 0


def _read_allocator(cuda: Any) -> _Allocator:
    stats = cuda.memory_stats()
    return _Allocator(
        stats["reserved_bytes.all.current"],
        stats["active_bytes.all.current"],
        stats["reserved_bytes.all.peak"],
        stats["reserved_bytes.all.allocated"],
    )


class GpuMemory:
    """Follows torch's allocator from test to test. It resets no statistic: tests read them too."""

    def __init__(self) -> None:
        self._before = _Allocator()

    def _end_test(self, cuda: Any) -> int:
        before, now = self._before, _read_allocator(cuda)
        # The peak may be an earlier test's, but this one cannot have added more than it took.
        most = max(now.held, min(now.most_held, before.held + now.ever_taken - before.ever_taken))
        if now.in_use - before.in_use > _KEPT_BYTES:
            # A failure's traceback, or any cycle, may be all that holds the test's tensors.
            for name in ("last_type", "last_value", "last_traceback", "last_exc"):
                vars(sys).pop(name, None)
            gc.collect()
            now = _read_allocator(cuda)
        # Or other processes would lack it, and it would count for every later test.
        if now.held - now.in_use > _KEPT_BYTES:
            cuda.empty_cache()
            now = _read_allocator(cuda)
        self._before = now
        return most + _CONTEXT_BYTES

    def end_test(self) -> int | None:
        """The most that the process held during the test, if known. Releases a large cache."""
        cuda = _cuda()
        try:
            return None if cuda is None else self._end_test(cuda)
        except Exception:  # A mock, or an allocator that keeps no statistics.
            return None

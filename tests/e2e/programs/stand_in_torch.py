"""Stands in for torch and its caching allocator, on a GPU of 80 GiB that is a folder.

Each process holds what its file there says, for as long as it lives. Its context takes 1 GiB.
"""

import contextlib
import fcntl
import os
from pathlib import Path
from typing import Dict, Iterator

GIB = 1 << 30
_GPU = Path(os.environ["HOME"], "gpus", os.environ["CUDA_VISIBLE_DEVICES"])
_GPU.mkdir(parents=True, exist_ok=True)


class OutOfMemoryError(RuntimeError):
    pass


class _Cuda:
    def __init__(self) -> None:
        self._held = self._in_use = self._peak = self._taken = 0
        self._hold(0)

    def _hold(self, size: int) -> None:
        with (_GPU / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            own = _GPU / str(os.getpid())
            live = (path for path in _GPU.glob("[0-9]*") if Path("/proc", path.name).exists())
            others = sum(int(path.read_text()) for path in live if path != own)
            if others + GIB + size > 80 * GIB:
                raise OutOfMemoryError(f"CUDA out of memory. Tried to allocate {size} bytes.")
            own.write_text(str(GIB + size))
        self._taken += max(size - self._held, 0)
        self._held, self._peak = size, max(self._peak, size)

    @contextlib.contextmanager
    def tensor(self, gib: float) -> Iterator[None]:
        size = int(gib * GIB)
        self._hold(max(self._held, self._in_use + size))
        self._in_use += size
        try:
            yield
        finally:
            self._in_use -= size

    def empty_cache(self) -> None:
        self._hold(self._in_use)

    def memory_stats(self) -> Dict[str, int]:
        return {
            "active_bytes.all.current": self._in_use,
            "reserved_bytes.all.current": self._held,
            "reserved_bytes.all.peak": self._peak,
            "reserved_bytes.all.allocated": self._taken,
        }

    def is_initialized(self) -> bool:
        return True

    def synchronize(self) -> None:
        pass


cuda = _Cuda()

"""How much memory preloaded copies may take when the user does not say."""

import os
from contextlib import suppress
from pathlib import Path

SHARE_OF_MEMORY = 0.25
CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def default_budget() -> int:
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    with suppress(OSError, ValueError):  # Without a limit the file is missing, or says "max".
        memory = min(memory, int(CONTAINER_LIMIT.read_text()))
    return int(SHARE_OF_MEMORY * memory)

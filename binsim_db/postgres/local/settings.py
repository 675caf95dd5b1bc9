"""The local server's configuration: private, durable, and sized to the machine."""

import os
import shutil

from binsim_db.postgres.local.address import PORT, ServerAddress

FILE_NAME = "binsim.conf"
INITDB_OPTIONS = (
    "--username=postgres",
    "--encoding=UTF8",
    "--locale=C",
    "--auth-local=trust",  # Only the account can enter the socket's folder.
    "--auth-host=reject",
    "--no-instructions",
)
MEGABYTE = 1 << 20
WAL_SEGMENT_BYTES = 16 * MEGABYTE


def text(server: ServerAddress) -> str:
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    disk = shutil.disk_usage(server.folder).total
    cores = os.cpu_count() or 1
    values = {
        "listen_addresses": "",
        "port": PORT,
        # This is relative to the data folder, because the account may be unable to follow the whole path.
        "unix_socket_directories": ".." if server.socket.parent == server.folder else server.socket.parent,
        "unix_socket_permissions": "0700",
        "shared_buffers": _megabytes(memory // 8, 128, 8192),
        "effective_cache_size": _megabytes(memory // 2, 128, 1 << 20),
        "work_mem": _megabytes(memory // 256, 4, 256),
        "maintenance_work_mem": _megabytes(memory // 32, 64, 1024),
        "max_wal_size": _megabytes(disk // 10, 32, 4096),
        "min_wal_size": "32MB",
        "max_worker_processes": max(8, cores),
        "max_parallel_workers": max(8, cores),
        "max_parallel_workers_per_gather": min(8, max(2, cores - 1)),
        "max_prepared_transactions": 20,  # A shard needs them.
        "random_page_cost": 1.1,
        "jit": "off",
        "client_connection_check_interval": "1s",  # A killed client's statement stops, and frees its locks.
        "log_checkpoints": "off",
        "log_min_error_statement": "panic",  # Statements hold the user's data, so none is logged.
    }
    heading = "# Written anew at every start. Use ALTER SYSTEM to change a setting.\n"
    return heading + "".join(f"{name} = '{value}'\n" for name, value in values.items())


def _megabytes(size: int, least: int, most: int) -> str:
    return f"{min(most, max(least, size // MEGABYTE))}MB"

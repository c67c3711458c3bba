"""The certificate with which a scheduler and its workers in Slurm jobs know each other."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from distributed import Security

from tyndall.hpc.slurm import commands

CERT = "cert.pem"
KEY = "key.pem"


@contextmanager
def temporary_keys(folder: Path) -> Iterator[Path]:
    """A certificate and its key for this run alone, in a private folder that the nodes can read."""
    logs = commands.log_folder(folder)
    logs.mkdir(parents=True, exist_ok=True)
    for stale in logs.glob(".keys-*"):  # From a driver that was killed.
        shutil.rmtree(stale, ignore_errors=True)
    security = Security.temporary()
    with tempfile.TemporaryDirectory(prefix=".keys-", dir=logs) as name:
        keys = Path(name)
        _write_private(keys / CERT, security.tls_worker_cert)
        _write_private(keys / KEY, security.tls_worker_key)
        yield keys


def _write_private(path: Path, content: str) -> None:
    path.touch(mode=0o600)
    path.write_text(content)


def security_of(keys: Path) -> Security:
    """One self-signed certificate serves every role, and is its own authority."""
    cert = str(keys / CERT)
    key = str(keys / KEY)
    return Security(
        require_encryption=True,
        tls_ca_file=cert,
        tls_scheduler_cert=cert,
        tls_scheduler_key=key,
        tls_client_cert=cert,
        tls_client_key=key,
        tls_worker_cert=cert,
        tls_worker_key=key,
    )

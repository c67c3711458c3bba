"""Which source files a kernel is compiled from, so that its cached machine code lasts until one of them changes."""

import ast
import hashlib
from collections.abc import Iterator
from functools import cache
from pathlib import Path

_PACKAGE = "tyndall.kernels"
_ROOT = Path(__file__).parents[3]


def source_digest(path: Path) -> str:
    """A checksum of a module, and of every module of the kernels that it imports, directly or through others."""
    checksums = {}
    waiting = [path]
    while waiting:
        module = waiting.pop()
        if module not in checksums:
            checksums[module], imported = _read(module)
            waiting.extend(imported)
    return hashlib.sha256("".join(sorted(checksums.values())).encode()).hexdigest()


@cache
def _read(path: Path) -> tuple[str, list[Path]]:
    source = path.read_bytes()
    return hashlib.sha256(source).hexdigest(), list(_imported_files(source))


def _imported_files(source: bytes) -> Iterator[Path]:
    """Compiled code sees only a module's globals, so imports inside functions do not count."""
    for statement in ast.parse(source).body:
        if not isinstance(statement, ast.ImportFrom) or not str(statement.module).startswith(_PACKAGE):
            continue
        origin = _ROOT.joinpath(*str(statement.module).split("."))
        for alias in statement.names:
            # The name is a module or a package of its own, or else something that `origin` defines.
            candidates = [
                origin / f"{alias.name}.py",
                origin / alias.name / "__init__.py",
                origin.with_suffix(".py"),
                origin / "__init__.py",
            ]
            yield next(path for path in candidates if path.is_file())

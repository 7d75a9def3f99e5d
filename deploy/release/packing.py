"""What the archive and the image share: the binary, and tar files that depend on nothing but their contents."""

import gzip
import io
import platform
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

REPOSITORY = Path(__file__).resolve().parents[2]
# As OCI names them.
ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}


@dataclass(frozen=True)
class File:
    content: bytes
    is_program: bool = False

    @property
    def mode(self) -> int:
        return 0o755 if self.is_program else 0o644


@dataclass(frozen=True)
class Binary:
    file: File
    version: str
    architecture: str


def run(*command: str | Path) -> str:
    try:
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"Cannot run {command[0]}: {error}")


def read_binary(path: Path) -> Binary:
    """It must run on this machine, so the machine's architecture and libraries are its own."""
    if platform.system() != "Linux" or platform.machine() not in ARCHITECTURES:
        sys.exit(f"This needs Linux on {' or '.join(ARCHITECTURES)}. Elsewhere, use the Dockerfile.")
    name, _, version = run(path.absolute(), "--version").strip().partition(" ")
    if name != "berth":
        sys.exit(f"{path} is not a berth binary.")
    with tempfile.TemporaryDirectory() as scratch:
        stripped = Path(scratch) / "berth"
        run("strip", "-o", stripped, path)
        return Binary(File(stripped.read_bytes(), is_program=True), version, ARCHITECTURES[platform.machine()])


def tar(files: Mapping[str, File]) -> bytes:
    """Sorted, owned by root, and dated 1970."""
    folders = {str(parent) for name in files for parent in PurePosixPath(name).parents} - {"."}
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", format=tarfile.PAX_FORMAT) as archive:
        for name in sorted({*folders, *files}):
            entry = tarfile.TarInfo(name)
            if file := files.get(name):
                entry.mode, entry.size = file.mode, len(file.content)
                archive.addfile(entry, io.BytesIO(file.content))
            else:
                entry.mode, entry.type = 0o755, tarfile.DIRTYPE
                archive.addfile(entry)
    return buffer.getvalue()


def compress(content: bytes) -> bytes:
    return gzip.compress(content, compresslevel=6, mtime=0)

"""Writes the release archive, and the checksums of every archive in its folder."""

import argparse
import hashlib
from pathlib import Path

from packing import REPOSITORY, File, compress, read_binary, tar

SHIPPED = [
    "LICENSE",
    "README.md",
    "deploy/chart/**/*",
    "deploy/examples/*",
    "deploy/iam/*",
    "deploy/manifests/*",
    "deploy/monitoring/*",
    "deploy/recipes/**/*",
    "docs/*",
    "wit/*",
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    folder: Path = arguments.folder

    binary = read_binary(arguments.binary)
    name = f"berth-{binary.version}-linux-{binary.architecture}"
    paths = [path for pattern in SHIPPED for path in REPOSITORY.glob(pattern) if path.is_file()]
    files = {f"{name}/{path.relative_to(REPOSITORY)}": File(path.read_bytes()) for path in paths}

    folder.mkdir(parents=True, exist_ok=True)
    archive = folder / f"{name}.tar.gz"
    archive.write_bytes(compress(tar({**files, f"{name}/berth": binary.file})))
    sums = [f"{hashlib.sha256(one.read_bytes()).hexdigest()}  {one.name}\n" for one in sorted(folder.glob("*.tar.gz"))]
    (folder / "SHA256SUMS").write_text("".join(sums))
    print(f"{archive}: {archive.stat().st_size / 1e6:.0f} MB")


if __name__ == "__main__":
    main()

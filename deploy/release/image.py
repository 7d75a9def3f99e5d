"""Writes the image as an OCI layout: the binary, its libraries and the certificate authorities, on no base."""

import argparse
import hashlib
import json
import re
import shutil
import sys
from pathlib import Path

from packing import REPOSITORY, Binary, File, compress, read_binary, run, tar

USER = 65532
PROGRAM = "/usr/local/bin/berth"
AUTHORITIES = "/etc/ssl/certs/ca-certificates.crt"
# Where Debian, and Fedora and Amazon Linux, keep them.
OWN_AUTHORITIES = [Path(AUTHORITIES), Path("/etc/pki/tls/certs/ca-bundle.crt")]
# Before version 2.34, glibc loads these when it first looks up a name, so ldd does not show them.
RESOLVERS = ["libnss_dns.so.2", "libnss_files.so.2", "libresolv.so.2"]
TEXTS = {
    "/etc/group": f"root:x:0:\nberth:x:{USER}:\n",
    "/etc/nsswitch.conf": "hosts: files dns\n",
    "/etc/passwd": f"root:x:0:0::/nonexistent:/nonexistent\nberth:x:{USER}:{USER}::/nonexistent:/nonexistent\n",
}
# The Dockerfile says the same.
SETTINGS = {
    "User": f"{USER}:{USER}",
    "Env": ["PATH=/usr/local/bin", f"SSL_CERT_FILE={AUTHORITIES}"],
    "Entrypoint": [PROGRAM],
}
MEDIA_TYPE = "application/vnd.oci.image"


def libraries(binary: Path) -> list[Path]:
    """Each keeps its path. The image has no ld.so.cache, so that must be one where the loader looks by itself."""
    paths = [Path(path) for path in re.findall(r"(/\S+) \(0x", run("ldd", binary))]
    for path in paths:
        if not re.fullmatch(r"(/usr)?/lib(64|/\w+-linux-gnu)?", str(path.parent)):
            sys.exit(f"{binary} needs {path}, which is not in one of the system's own folders.")
    resolvers = [path.with_name(name) for path in paths if path.name == "libc.so.6" for name in RESOLVERS]
    return paths + [path for path in resolvers if path.exists()]


def runtime(binary: Path, authorities: Path | None) -> dict[str, File]:
    bundles = [authorities] if authorities else OWN_AUTHORITIES
    bundle = next((path.read_bytes() for path in bundles if path.is_file()), b"")
    if b"BEGIN CERTIFICATE" not in bundle:
        sys.exit(f"There are no certificates in {bundles[0]}. Name a bundle of authorities with CA_BUNDLE.")
    return {
        **{str(path): File(path.read_bytes(), is_program=True) for path in libraries(binary)},
        **{path: File(text.encode()) for path, text in TEXTS.items()},
        AUTHORITIES: File(bundle),
        "/usr/share/doc/berth/LICENSE": File((REPOSITORY / "LICENSE").read_bytes()),
    }


def digest(content: bytes) -> str:
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


def write_layout(folder: Path, binary: Binary, layers: list[dict[str, File]]) -> None:
    if (folder / "oci-layout").is_file():
        shutil.rmtree(folder / "blobs", ignore_errors=True)
    (folder / "blobs" / "sha256").mkdir(parents=True, exist_ok=True)

    def store(kind: str, content: bytes) -> dict[str, object]:
        name = digest(content)
        (folder / "blobs" / name.replace(":", "/")).write_bytes(content)
        return {"mediaType": f"{MEDIA_TYPE}.{kind}", "digest": name, "size": len(content)}

    def document(kind: str, **fields: object) -> bytes:
        return json.dumps({"schemaVersion": 2, "mediaType": f"{MEDIA_TYPE}.{kind}", **fields}).encode()

    archives = [tar({path.lstrip("/"): file for path, file in layer.items()}) for layer in layers]
    labels = {"title": "berth", "version": binary.version, "licenses": "Apache-2.0"}
    config = {
        "architecture": binary.architecture,
        "os": "linux",
        "config": {**SETTINGS, "Labels": {f"org.opencontainers.image.{key}": text for key, text in labels.items()}},
        "rootfs": {"type": "layers", "diff_ids": [digest(archive) for archive in archives]},
    }
    manifest = document(
        "manifest.v1+json",
        config=store("config.v1+json", json.dumps(config).encode()),
        layers=[store("layer.v1.tar+gzip", compress(archive)) for archive in archives],
    )
    (folder / "index.json").write_bytes(document("index.v1+json", manifests=[store("manifest.v1+json", manifest)]))
    (folder / "oci-layout").write_text(json.dumps({"imageLayoutVersion": "1.0.0"}))
    size = sum(blob.stat().st_size for blob in (folder / "blobs" / "sha256").iterdir())
    print(f"{folder}: {size / 1e6:.0f} MB, {digest(manifest)}")


def write_files(folder: Path, layers: list[dict[str, File]]) -> None:
    for layer in layers:
        for name, file in layer.items():
            path = folder / name.lstrip("/")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(file.content)
            path.chmod(file.mode)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--authorities", type=Path, help="a PEM bundle to trust, in place of this machine's")
    parser.add_argument("--unpacked", action="store_true", help="write the files themselves, for the Dockerfile")
    arguments = parser.parse_args()

    binary = read_binary(arguments.binary)
    layers = [runtime(arguments.binary, arguments.authorities), {PROGRAM: binary.file}]
    if arguments.unpacked:
        write_files(arguments.folder, layers)
    else:
        write_layout(arguments.folder, binary, layers)


if __name__ == "__main__":
    main()

"""Packs the two binaries as an archive and as a wheel, each with its checksum.

Usage: dist.py BINARIES OUT. Run it in the checkout, on the machine that built the binaries.
"""

import base64
import hashlib
import io
import json
import platform
import re
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path
from typing import Any

PROGRAMS = ("quittance", "quittance-audit")
Files = dict[str, bytes]


def packages() -> list[dict[str, Any]]:
    host = f"{platform.machine()}-unknown-linux-gnu"
    argv = ["cargo", "metadata", "--locked", "--format-version=1", f"--filter-platform={host}"]
    return list(json.loads(subprocess.check_output(argv))["packages"])


def notices(crates: list[dict[str, Any]]) -> bytes:
    """Most licences ask that their text goes with a binary. Each text is given once."""
    users: dict[bytes, list[str]] = {}
    # The catalog is ours, but its data comes from others.
    for crate in (it for it in crates if it["source"] or it["name"] == "quittance-catalog"):
        files = sorted(Path(crate["manifest_path"]).parent.iterdir())
        legal = re.compile("licen[cs]e|copying|notice", re.IGNORECASE)
        texts = [file.read_bytes() for file in files if file.is_file() and legal.match(file.name)]
        for text in texts or [f"Licensed under {crate['license']}.".encode()]:
            users.setdefault(text, []).append(f"{crate['name']} {crate['version']}")
    return b"\n".join(f"== {', '.join(names)}\n\n".encode() + text for text, names in users.items())


def write_archive(path: Path, files: Files) -> None:
    with tarfile.open(path, "w:gz") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode = len(content), 0o755 if name in PROGRAMS else 0o644
            archive.addfile(entry, io.BytesIO(content))


def wheel_tag(programs: Files) -> str:
    """The newest symbol version that a binary asks for is the oldest glibc that it runs on."""
    minors = (it for binary in programs.values() for it in re.findall(rb"GLIBC_2\.(\d+)", binary))
    return f"py3-none-manylinux_2_{max(map(int, minors))}_{platform.machine()}"


def write_wheel(out: Path, crate: dict[str, Any], programs: Files, licences: Files) -> Path:
    stem, tag = f"quittance-{crate['version']}", wheel_tag(programs)
    info = f"{stem}.dist-info"
    metadata = [
        "Metadata-Version: 2.4",
        "Name: quittance",
        f"Version: {crate['version']}",
        f"Summary: {crate['description']}",
        f"License-Expression: {crate['license']}",
        *(f"License-File: {name}" for name in licences),
    ]
    wheel = ["Wheel-Version: 1.0", "Generator: cargo lab dist", "Root-Is-Purelib: false"]
    files = {
        **{f"{stem}.data/scripts/{name}": content for name, content in programs.items()},
        **{f"{info}/licenses/{name}": content for name, content in licences.items()},
        f"{info}/METADATA": "\n".join([*metadata, ""]).encode(),
        f"{info}/WHEEL": "\n".join([*wheel, f"Tag: {tag}", ""]).encode(),
    }
    record = ""
    for name, content in files.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
        record += f"{name},sha256={digest},{len(content)}\n"
    files[f"{info}/RECORD"] = f"{record}{info}/RECORD,,\n".encode()
    path = out / f"{stem}-{tag}.whl"
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in files.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (0o100755 if "/scripts/" in name else 0o100644) << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return path


def main(binaries: Path, out: Path) -> None:
    crates = packages()
    programs = {name: (binaries / name).read_bytes() for name in PROGRAMS}
    licences = {"LICENSE": Path("LICENSE").read_bytes(), "THIRD-PARTY.txt": notices(crates)}
    out.mkdir(parents=True, exist_ok=True)
    # The name has no version, so that the action finds the archive of any release.
    archive = out / f"quittance-linux-{platform.machine()}.tar.gz"
    write_archive(archive, programs | licences)
    product = next(crate for crate in crates if crate["name"] == "quittance")
    for path in (archive, write_wheel(out, product, programs, licences)):
        digest = hashlib.sha256(path.read_bytes()).hexdigest()
        path.with_name(f"{path.name}.sha256").write_text(f"{digest}  {path.name}\n")
        print(path)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))

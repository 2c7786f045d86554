"""notice.py NAME FILE OUTPUT: copies the licence of the package NAME, which FILE is a part of.

Each way to install a package keeps the licence in another place. Exits with 1 if none has it.
"""

import json
import re
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path

LICENCE_NAME = re.compile(r"LICEN[CS]E|COPYING|NOTICE|EULA", re.IGNORECASE)


def read(paths: Iterable[Path]) -> list[str]:
    return [path.read_text("utf-8", "replace") for path in sorted(paths) if path.is_file()]


def licences_in(folder: Path) -> list[str]:
    return read(path for path in folder.glob("*") if LICENCE_NAME.match(path.name))


def from_its_own_place(name: str, file: Path) -> list[str]:
    """Where the package's own sources, or its own installer, put it."""
    match name:
        case "highway":
            return licences_in(file.parents[1])
        case "python":
            return licences_in(Path(sysconfig.get_path("stdlib")))
        case "cuda":  # the library is in lib64/, or in targets/*/lib/
            roots = (folder for folder in file.parents if (folder / "bin/nvcc").exists())
            return [text for root in roots for text in read([root / "EULA.txt"])]
        case "robin_map" if file.is_file():  # nanobind ships only the headers, which begin with it
            comment = re.match(r"/\*+\n(.*?) \*/", file.read_text("utf-8"), re.DOTALL)
            if comment and "Copyright" in comment[1]:
                return [re.sub(r"(?m)^ \* ?", "", comment[1])]
    return []


def from_python_metadata(name: str, _file: Path) -> list[str]:
    if name not in ("nanobind", "numpy"):
        return []
    for package in metadata.distributions(name=name):
        # Those in deeper folders are for what the package bundles, and its headers do not use.
        return read(
            Path(str(path.locate()))
            for path in package.files or []
            if re.fullmatch(r"[^/]*\.dist-info(/licenses)?", str(path.parent))
            and LICENCE_NAME.match(path.name)
        )
    return []


def from_conda(_name: str, file: Path) -> list[str]:
    """An environment holds no licences, but records where each package was unpacked."""
    for prefix in file.parents:
        for path in prefix.glob("conda-meta/*.json"):
            record = json.loads(path.read_bytes())
            if str(file.relative_to(prefix)) in record.get("files", []):
                unpacked = record.get("extracted_package_dir") or record["link"]["source"]
                return read(Path(unpacked).glob("info/licenses/**/*"))
    return []


def from_debian(_name: str, file: Path) -> list[str]:
    """A package's copyright file only refers to the common licences, so they are appended."""
    if not shutil.which("dpkg-query"):
        return []
    owner = subprocess.run(["dpkg-query", "-S", file.resolve()], capture_output=True, text=True)
    if owner.returncode != 0:
        return []
    texts = read([Path("/usr/share/doc", re.split("[:,]", owner.stdout)[0], "copyright")])
    common = re.findall(r"/usr/share/common-licenses/[\w.+-]*\w", "".join(texts))
    return texts + read(map(Path, set(common)))


def from_shared_licences(name: str, file: Path) -> list[str]:
    """Fedora's and Arch's place."""
    prefixes = (folder.parent for folder in file.parents if folder.name == "include")
    return read(path for prefix in prefixes for path in prefix.glob(f"share/licenses/{name}/*"))


def main(name: str, file: str, output: str) -> int:
    places = from_its_own_place, from_python_metadata, from_conda, from_debian, from_shared_licences
    for place in places:
        if texts := place(name, Path(file).absolute()):
            Path(output).write_text("\n\n".join(texts), "utf-8")
            return 0
    return 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

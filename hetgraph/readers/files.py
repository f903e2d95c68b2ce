"""The bytes of files, plain, compressed or inside an archive. Nothing is ever unpacked to disk."""

import bz2
import gzip
import lzma
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from io import BytesIO
from pathlib import Path, PurePosixPath
from typing import Any

import pyarrow as pa

from hetgraph.base.errors import HetgraphError, listing
from hetgraph.base.files import reading

MAX_MEMBERS = 10_000

_COMPRESSED: dict[str, Callable[[Any], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": partial(pa.input_stream, compression="zstd"),
}
_ARCHIVES = (".zip", ".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz")


@dataclass(frozen=True)
class File:
    """A file on disk or in an archive."""

    path: str
    """What messages call it."""
    raw: Callable[[], bytes]

    @property
    def name(self) -> str:
        """The base name in lower case, without the suffix of a compression."""
        path = Path(self.path.lower())
        return path.stem if path.suffix in _COMPRESSED else path.name

    def read(self, limit_gb: float) -> bytes:
        """The content, decompressed."""
        with reading(self.path):
            if not (opener := _COMPRESSED.get(Path(self.path.lower()).suffix)):
                return self.raw()
            content = BytesIO()
            with opener(BytesIO(self.raw())) as stream:
                while chunk := stream.read(1 << 22):
                    content.write(chunk)
                    check_size(self.path, content.tell(), limit_gb)
            return content.getvalue()


def check_size(path: object, size: int, limit_gb: float) -> None:
    """Refuse what unpacks to more than the limit."""
    if size > limit_gb * 1e9:
        raise HetgraphError(f"{path} unpacks to more than {limit_gb:g} GB. If you trust it, raise --max-unpacked-gb.")


def is_archive(path: Path) -> bool:
    """Whether the name is that of a zip or tar file."""
    return path.name.lower().endswith(_ARCHIVES)


@contextmanager
def opened(path: Path, limit_gb: float) -> Iterator[list[File]]:
    """The files of a folder or an archive, or the one file that `path` is.

    Where the top level holds one folder and nothing but documents beside it, these are the files of that folder.
    """
    path = path.expanduser()
    if path.is_dir():
        with reading(path):
            files = _in_folder(path)
        yield files
    elif is_archive(path):
        with reading(path):
            archive = zipfile.ZipFile(path) if path.suffix.lower() == ".zip" else tarfile.open(path)  # noqa: SIM115
        with archive:
            with reading(path):
                files = _in_archive(path, archive, limit_gb)
            yield files
    else:
        yield [File(str(path), path.read_bytes)]


@contextmanager
def one_file(path: str | Path, limit_gb: float) -> Iterator[File]:
    """A file, or the only file of an archive."""
    if Path(path).is_dir():
        raise HetgraphError(f"{path} is a folder. Name one table in it.")
    with opened(Path(path), limit_gb) as files:
        if len(files) != 1:
            names = listing(file.name for file in files) or "nothing"
            raise HetgraphError(f"{path} should hold one table, and it holds {names}.")
        yield files[0]


def _is_data(name: str) -> bool:
    return not name.lower().startswith((".", "~$", "__macosx", "readme", "license", "thumbs.db", "desktop.ini"))


def _in_folder(folder: Path) -> list[File]:
    entries = sorted(entry for entry in folder.iterdir() if _is_data(entry.name))
    if len(entries) == 1 and entries[0].is_dir() and not entries[0].is_symlink():
        return _in_folder(entries[0])
    return [File(str(entry), entry.read_bytes) for entry in entries if entry.is_file()]


def _in_archive(path: Path, archive: Any, limit_gb: float) -> list[File]:
    zipped = isinstance(archive, zipfile.ZipFile)
    found, total = {}, 0
    for count, member in enumerate(archive.infolist() if zipped else archive):
        total += member.file_size if zipped else member.size
        check_size(path, total, limit_gb)
        if count >= MAX_MEMBERS:
            raise HetgraphError(f"{path} holds more than {MAX_MEMBERS:,} files. Unpack the tables that you need.")
        name = PurePosixPath((member.filename if zipped else member.name).replace("\\", "/"))
        if (not member.is_dir() if zipped else member.isfile()) and all(map(_is_data, name.parts)):
            found[name] = partial(archive.read if zipped else lambda entry: archive.extractfile(entry).read(), member)
    depth = min((len(name.parts) for name in found), default=0)
    top = sorted(name for name in found if len(name.parts) == depth)
    if len(folders := sorted({str(name.parent) for name in top})) > 1:
        raise HetgraphError(f"{path} holds several folders: {listing(folders)}. Unpack it and name one of them.")
    return [File(f"{path}/{name}", found[name]) for name in top]

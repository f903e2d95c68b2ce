"""A set of files with a manifest, in a folder that may also hold other people's files.

New files are written in a draft folder, which one rename makes pending. From then on they are the set: `locate` finds
each in the pending folder or in its place, and if moving them was cut short the next writer finishes it.
"""

import hashlib
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import quote

from filelock import FileLock, Timeout

from hetgraph.base.errors import HetgraphError, listing
from hetgraph.base.files import atomic, read_header, reading, write_header
from hetgraph.base.progress import note

MANIFEST, LOCK = "manifest.json", ".hetgraph-lock"
_DRAFT, _PENDING = ".hetgraph-draft", ".hetgraph-pending"


def file_name(name: str, ending: str) -> str:
    """A file name for any text: what a file system might misread is percent-encoded."""
    kept = "".join(
        char if char.isalnum() or char in " -_" else quote(char, safe="").replace(".", "%2E") for char in name
    )
    return kept + ending


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Be the only writer in a folder, creating it if need be. A killed process frees the lock."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder.resolve() / LOCK, is_singleton=True)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            note(f"Waiting for another hetgraph command to finish with {folder}.")
            lock.acquire()
    except OSError as error:
        raise HetgraphError(f"Cannot write in {folder}: {error.strerror}.") from error
    try:
        yield
    finally:
        lock.release()


def check_folder(folder: Path, kind: str, names: Iterable[str]) -> set[str]:
    """Raise if writing these names would overwrite a file that is not ours. Returns the names that are."""
    names = list(names)
    if len({name.casefold() for name in names}) < len(names):
        raise HetgraphError(
            f"Some of these files would have the same name where case is ignored: {listing(names, 40)}."
        )
    ours = set(read_folder(folder, kind)["files"]) if _locate(folder, MANIFEST).exists() else set()
    if foreign := [name for name in names if name not in ours and (folder / name).exists()]:
        raise HetgraphError(
            f"{folder} already has {listing(foreign)}, which hetgraph did not write. Choose another folder."
        )
    return ours


def write_folder(
    folder: Path, kind: str, header: Mapping[str, Any], files: Mapping[str, Callable[[BinaryIO], object]]
) -> None:
    """Replace our earlier files, as a whole, with those that the functions write."""
    check_folder(folder, kind, files)
    with locked(folder):
        _settle(folder, kind)
        ours, draft = check_folder(folder, kind, files), folder / _DRAFT
        shutil.rmtree(draft, ignore_errors=True)
        try:
            draft.mkdir()
            for name, write in files.items():
                with atomic(draft / name) as file:
                    write(file)
            checksums = {name: _checksum(draft / name) for name in files}
            write_header(draft / MANIFEST, kind, {**header, "files": checksums})
            for name in ours - set(files):
                (draft / ".gone").mkdir(exist_ok=True)
                (draft / ".gone" / name).touch()
            draft.rename(folder / _PENDING)
            _settle(folder, kind)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
            _settle(folder, kind)


def read_folder(folder: Path, kind: str) -> dict[str, Any]:
    """The manifest."""
    header = read_header(path := _locate(folder, MANIFEST), kind)
    with reading(path):
        if any(Path(name).name != name or name.startswith(".") for name in header["files"]):
            raise ValueError("it names a file outside its folder")
    return header


def locate(folder: Path, header: Mapping[str, Any], name: str) -> Path:
    """The path of one of our files, once its checksum has been checked."""
    with reading(path := _locate(folder, name)):
        if _checksum(path) != header["files"][name]:
            raise ValueError("it has changed since it was written")
    return path


def _locate(folder: Path, name: str) -> Path:
    pending = folder / _PENDING / name
    return pending if pending.exists() else folder / name


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _settle(folder: Path, kind: str) -> None:
    """Move pending files into place, the manifest last."""
    if not (pending := folder / _PENDING).is_dir():
        return
    for gone in pending.glob(".gone/*"):
        (folder / gone.name).unlink(missing_ok=True)
    for name in (*read_folder(folder, kind)["files"], MANIFEST):
        if (pending / name).exists():
            (pending / name).replace(folder / name)
    shutil.rmtree(pending)

"""Finds the sidecar, and makes a copy of it to run.

The original is never run, so that an upgrade can replace it. Windows locks a running program, and Linux refuses to
write to one.
"""

from __future__ import annotations

import contextlib
import os
import shutil
import tempfile
import zipfile
import zlib
from pathlib import Path
from typing import IO

import sublime

from . import PACKAGE

# Another editor may be running an older build, and a tmux worker calls its build by path when it finishes.
MAX_STORED_BUILDS = 3


def find_sidecar() -> Path:
    """Returns the path of the copy to run, or raises OSError. Copying is slow, so do not call it on the main thread."""
    name = "echo-sidecar.exe" if sublime.platform() == "windows" else "echo-sidecar"
    # Apple silicon runs both kinds of program, and its Rust and its Sublime need not be of one kind.
    architectures = [sublime.arch(), *(["arm64", "x64"] if sublime.platform() == "osx" else [])]
    members = [f"vendor/{sublime.platform()}-{architecture}/{name}" for architecture in architectures]
    directory = Path(sublime.packages_path(), PACKAGE)
    for unpacked_path in (*(directory / member for member in members), directory / "target" / "release" / name):
        if unpacked_path.is_file():
            with unpacked_path.open("rb") as source:
                stat = os.fstat(source.fileno())
                return _install_copy(f"{stat.st_mtime_ns:x}-{stat.st_size}", name, source)
    package = Path(sublime.installed_packages_path(), f"{PACKAGE}.sublime-package")
    if package.is_file():
        try:
            with zipfile.ZipFile(package) as archive:
                if member := next((member for member in members if member in archive.namelist()), None):
                    entry = archive.getinfo(member)
                    with archive.open(entry) as archived_file:
                        return _install_copy(f"{entry.CRC:08x}-{entry.file_size}", name, archived_file)
        except (zipfile.BadZipFile, zlib.error, EOFError) as error:
            raise OSError(f"{package} is damaged ({error}). Install echo again.") from error
    raise FileNotFoundError(
        f"The package has no {members[0]}. Run `cargo run --release -- install` in echo's source folder."
    )


def _install_copy(build_id: str, name: str, source: IO[bytes]) -> Path:
    directory = Path(sublime.cache_path()).parent / "Package Storage" / PACKAGE / build_id
    directory.mkdir(parents=True, exist_ok=True)
    os.utime(directory)
    if not (directory / name).is_file():
        _copy_atomically(source, directory / name)
    # A build that is locked, or that another editor is removing, is removed on a later start.
    with contextlib.suppress(OSError):
        other_builds = sorted(set(directory.parent.iterdir()) - {directory}, key=os.path.getmtime, reverse=True)
        for old_build in other_builds[MAX_STORED_BUILDS - 1 :]:
            shutil.rmtree(old_build, ignore_errors=True)
    return directory / name


def _copy_atomically(source: IO[bytes], target: Path) -> None:
    """If another editor creates `target` first, its copy is kept, because it may already be running."""
    descriptor, temporary_path = tempfile.mkstemp(dir=target.parent)
    try:
        with open(descriptor, "wb") as copy:
            shutil.copyfileobj(source, copy)
            copy.flush()
            # Otherwise a power failure could leave an empty file, which every later start would try to run.
            os.fsync(descriptor)
        os.chmod(temporary_path, 0o755)
        try:
            os.link(temporary_path, target)
        except OSError:
            # Some file systems have no hard links.
            if not target.is_file():
                os.replace(temporary_path, target)
    finally:
        with contextlib.suppress(OSError):
            os.unlink(temporary_path)

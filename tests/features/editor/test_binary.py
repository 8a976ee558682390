"""The sidecar binary that the editor extracts and runs: upgrades, file locks, races and corrupt packages."""

import os
import shutil
import subprocess
import sys
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import pytest
from harness.agents import EXE
from harness.environment import SIDECAR
from harness.model import DEFAULT_TIMEOUT_SECONDS
from headless import sublime

VENDORED_BINARY = f"vendor/{sublime.platform()}-{sublime.arch()}/echo-sidecar{EXE}"


@pytest.fixture
def find_sidecar(editor):
    return sys.modules["echo.plugin.binary"].find_sidecar


def write_package_file(environment, member, content):
    """Overwrites `member` of the unpacked package in place, without an executable bit, as Package Control may."""
    path = environment.data_directory / "Packages" / "echo" / member
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


def read_extracted_binaries(environment):
    return sorted(path.read_bytes() for path in environment.data_directory.glob("Package Storage/echo/*/*"))


@pytest.mark.parametrize("member", [VENDORED_BINARY, f"target/release/echo-sidecar{EXE}"])
def test_a_loose_binary_can_be_overwritten_while_the_sidecar_runs(environment, editor, find_sidecar, member):
    write_package_file(environment, member, SIDECAR.read_bytes())
    editor.start_chat()
    running_binary = find_sidecar()
    sidecars = editor.get_sidecar_pids()
    write_package_file(environment, member, b"a later build")
    assert find_sidecar().read_bytes() == b"a later build"
    assert editor.get_sidecar_pids() == sidecars
    assert running_binary.stat().st_size == SIDECAR.stat().st_size


def test_an_old_build_is_deleted_once_it_is_unlocked(environment, find_sidecar):
    def extract_build(build):
        write_package_file(environment, VENDORED_BINARY, build)
        directory = find_sidecar().parent
        # File system timestamps are too coarse to order these calls, so set the mtime explicitly.
        os.utime(directory, (len(build), len(build)))

    for build in (b"1", b"22", b"333"):
        extract_build(build)
    with mock.patch("os.unlink", side_effect=PermissionError):
        extract_build(b"4444")
    assert set(read_extracted_binaries(environment)) == {b"1", b"22", b"333", b"4444"}
    find_sidecar()
    assert set(read_extracted_binaries(environment)) == {b"22", b"333", b"4444"}


@pytest.mark.parametrize("link_function", [os.link, mock.Mock(side_effect=PermissionError)], ids=["links", "no links"])
def test_a_concurrent_extraction_does_not_replace_the_finished_binary(environment, find_sidecar, link_function):
    write_package_file(environment, VENDORED_BINARY, b"build")
    copy = shutil.copyfileobj
    is_copying = threading.Event()
    may_finish = threading.Event()

    def copy_slowly(source, target):
        if not is_copying.is_set():
            is_copying.set()
            assert may_finish.wait(DEFAULT_TIMEOUT_SECONDS)
        copy(source, target)

    with mock.patch("shutil.copyfileobj", copy_slowly), mock.patch(
        "os.link", link_function
    ), ThreadPoolExecutor() as pool:
        slower_extraction = pool.submit(find_sidecar)
        assert is_copying.wait(DEFAULT_TIMEOUT_SECONDS)
        path = find_sidecar()
        with path.open("rb") as running_binary:
            may_finish.set()
            assert slower_extraction.result() == path
            assert os.path.samestat(os.fstat(running_binary.fileno()), path.stat())
    assert read_extracted_binaries(environment) == [b"build"]
    assert os.access(path, os.X_OK)


def test_a_corrupt_package_is_reported_and_leaves_no_binary(environment, editor):
    package = environment.data_directory / "Installed Packages" / "echo.sublime-package"
    package.unlink()
    with zipfile.ZipFile(package, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(VENDORED_BINARY, "build")
    content = bytearray(package.read_bytes())
    # The first byte of the compressed data.
    content[content.index(VENDORED_BINARY.encode()) + len(VENDORED_BINARY)] = 0xFF
    package.write_bytes(content)
    editor.run_palette_command("Start Chat")
    editor.wait_until(lambda: "is damaged" in editor.transcript)
    assert read_extracted_binaries(environment) == []


def test_on_windows_the_sidecar_gets_no_console_window(environment, editor, monkeypatch):
    write_package_file(environment, f"vendor/windows-{sublime.arch()}/echo-sidecar.exe", b"build")
    monkeypatch.setattr(sublime, "platform", lambda: "windows")
    monkeypatch.setattr(subprocess, "CREATE_NO_WINDOW", 0x0800_0000, raising=False)
    with mock.patch("subprocess.Popen", side_effect=OSError("This is not Windows.")) as popen:
        editor.run_palette_command("Start Chat")
        editor.wait_until(lambda: "This is not Windows." in editor.transcript)
    assert popen.call_args.args[0][0].endswith("echo-sidecar.exe")
    assert popen.call_args.kwargs["creationflags"] == 0x0800_0000


def test_an_intel_build_is_used_on_apple_silicon(environment, find_sidecar):
    write_package_file(environment, "vendor/osx-x64/echo-sidecar", b"intel")
    with mock.patch.multiple(sublime, platform=lambda: "osx", arch=lambda: "arm64"):
        assert find_sidecar().read_bytes() == b"intel"

"""What a sandboxed command can and cannot reach."""

import json
import os
import shutil
import socket
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
from harness.environment import NODE

from features.history.helpers import snapshot_tree
from features.workers.helpers import commit_all

from .helpers import (
    NO_NAMESPACE_LAUNCHER,
    SECRET,
    ToolSession,
    add_python,
    format_python_command,
    get_output,
    needs_sandbox,
    only_on_linux,
    run_sandboxed,
)

pytestmark = needs_sandbox


def get_sandbox_check(environment):
    checks = map(json.loads, environment.run_sidecar("doctor", "--json").stdout.splitlines())
    return next(check for check in checks if check["check"] == "Sandbox")


def test_the_self_test_passes(any_user):
    assert get_sandbox_check(any_user)["verdict"] == "ok"


def test_denied_files_cannot_be_read_moved_or_deleted(any_user):
    any_user.set_setting("local_tools.denied_globs", ["private/data.txt"])
    names = [".env", "a b/server.key", "secrets/db.yaml", ".aws/config", "private/data.txt", "node_modules/a/.npmrc"]
    for name in names:
        any_user.write_file(name, SECRET)
    original = snapshot_tree(any_user.project)
    script = "mv secrets public; mv private public; ln .env copy; cp .env copy; rm -rf ./* .env .aws; echo x > .env"
    run_sandboxed(any_user, script)
    answer = run_sandboxed(any_user, "find . ! -type d -exec cat {} +; cat .env")
    assert SECRET not in json.dumps(answer)
    assert answer["result"]["exitCode"] == 1 and "sandbox: false" in answer["text"]
    assert snapshot_tree(any_user.project) == original


@only_on_linux
def test_a_denied_file_stays_hidden_where_the_scan_cannot_see_it(any_user):
    any_user.write_file("locked/.env", SECRET).parent.chmod(0)
    any_user.write_file(os.fsdecode(b"caf\xe9/.env"), SECRET)
    output = get_output(
        any_user, "chmod 700 locked; cat locked/.env caf*/.env; unshare -rm sh -c 'umount caf*; cat c*/.env'"
    )
    (any_user.project / "locked").chmod(0o700)
    assert SECRET not in output and "No such file" in output


def test_exceptions_and_public_certificates_are_readable(environment):
    environment.set_setting("local_tools.allowed_globs", ["tests/*.pem"])
    names = ["tests/a.pem", ".env.example", "venv/lib/site-packages/certifi/cacert.pem"]
    for name in names:
        environment.write_file(name, "public\n")
    assert get_output(environment, f"cat {' '.join(names)}") == "public\n" * 3


def test_nothing_outside_the_roots_is_read_or_written(any_user):
    outside_files = [any_user.home / "notes.txt", any_user.home / "other/a.py", any_user.server_directory / "a.txt"]
    for path in outside_files:
        path.parent.mkdir(exist_ok=True)
        path.write_text(SECRET)
    (any_user.project / "link").symlink_to(outside_files[0])
    paths = " ".join(map(str, [*outside_files, any_user.settings_file, any_user.state_directory / "state.sqlite"]))
    output = get_output(any_user, f"cat link {paths}; for path in link {paths} ~/new; do echo x > $path; done")
    assert SECRET not in output and "app_server" not in output and "SQLite" not in output
    assert [path.read_text() for path in outside_files] == [SECRET] * 3
    assert not (any_user.home / "new").exists()


def test_a_command_cannot_widen_the_next_sandbox_with_links(environment):
    documents = environment.home / "documents"
    (documents / "lib").mkdir(parents=True)
    (documents / "lib/a").write_text(SECRET)
    environment.variables["PATH"] += f":{environment.project}/tools/bin"
    run_sandboxed(
        environment,
        f"mkdir -p tools v; ln -s {documents} tools/bin; echo 'home = {documents}/bin' > v/pyvenv.cfg",
    )
    assert SECRET not in get_output(environment, f"cat {documents}/lib/a")


def test_a_directory_on_the_path_shows_no_denied_file(environment):
    for name in ["conf/.ssh/id_rsa", ".git/config", ".env", "tool"]:
        (environment.bin_directory / name).parent.mkdir(parents=True, exist_ok=True)
        (environment.bin_directory / name).write_text("public" if name == "tool" else SECRET)
    output = get_output(environment, f"find {environment.bin_directory} ! -type d -exec cat {{}} +")
    assert "public" in output and SECRET not in output


def test_a_project_directory_on_the_path_is_read_only(environment):
    environment.write_file("bin/tool", "")
    environment.variables["PATH"] = f"{environment.project}/bin:{environment.variables['PATH']}"
    assert run_sandboxed(environment, "touch bin/git")["result"]["exitCode"] == 1


def test_sublimes_packages_are_read_only(environment):
    environment.project = environment.data_directory / "Packages" / "User"
    assert run_sandboxed(environment, "touch plugin.py")["result"]["exitCode"] == 1


def test_the_settings_add_directories_but_no_denied_file(environment):
    for name, text in [("sdk/a", "sdk\n"), ("sdk/deep/.env", SECRET), ("out/a", "")]:
        (environment.home / name).parent.mkdir(parents=True, exist_ok=True)
        (environment.home / name).write_text(text)
    environment.set_setting("sandbox", {"readable_paths": ["~/sdk"], "writable_paths": ["~/out"]})
    output = get_output(environment, "cat ~/sdk/a ~/sdk/deep/.env; touch ~/sdk/b ~/out/b")
    assert output.startswith("sdk\n") and SECRET not in output
    assert (environment.home / "out/b").exists() and not (environment.home / "sdk/b").exists()

    environment.set_setting("sandbox.readable_paths", ["sdk"])
    assert "sandbox.readable_paths" in environment.run_sidecar("tool").stderr


@only_on_linux
def test_a_package_cache_is_usable_but_its_credentials_are_hidden(any_user):
    cargo_home = any_user.home / ".cargo"
    (cargo_home / "registry").mkdir(parents=True)
    (cargo_home / "registry/a").write_text("crate\n")
    (cargo_home / "credentials.toml").write_text(SECRET)
    (cargo_home / "config.toml").write_text(f'[registry]\ntoken = "{SECRET}"')
    output = get_output(any_user, "cd ~/.cargo; cat registry/a *.toml; echo changed > registry/a")
    assert output.startswith("crate\n") and SECRET not in output
    assert (cargo_home / "registry/a").read_text() == "crate\n"


def test_git_can_read_a_clean_repository_but_not_change_it(any_user):
    any_user.write_file("a.txt", "old\n")
    commit_all(any_user)
    assert get_output(any_user, "git log --format=%s; git status --short") == "start\n"
    answer = run_sandboxed(any_user, "echo x > .git/hooks/pre-commit; mv .git moved; git commit -qam a")
    assert "sandbox: false" in answer["text"]
    assert not (any_user.project / ".git/hooks/pre-commit").exists()


@pytest.mark.parametrize("source", ["history", "index", "stash", "remote"])
def test_a_repository_with_a_secret_is_hidden(environment, source):
    environment.write_file("a.txt", "old\n")
    commit_all(environment)
    with ToolSession(environment) as session:
        assert session.call_tool("run", command="git status")["result"]["exitCode"] == 0
        environment.write_file(".env", SECRET)
        commands = {
            "history": ["add .env", "commit -m add", "rm .env", "commit -m remove"],
            "index": ["add .env"],
            "stash": ["stash -u"],
            "remote": [f"remote add origin https://user:{SECRET}@localhost/a"],
        }
        for command in commands[source]:
            environment.run_git(*command.split())
        answer = session.call_tool("run", command="cat .git/config; git cat-file --batch-all-objects --batch")
    assert SECRET not in answer["text"] and "not a git repository" in answer["text"]


def test_outside_sockets_are_unreachable_and_the_commands_own_work(any_user):
    add_python(any_user)
    listeners = [socket.create_server(("127.0.0.1", 0))]
    addresses = [listeners[0].getsockname()]
    for path in [
        any_user.project / "s",
        any_user.bin_directory / "s",
        *([f"\0{any_user.home}"] * (sys.platform == "linux")),
    ]:
        listeners.append(socket.socket(socket.AF_UNIX))
        listeners[-1].bind(str(path))
        listeners[-1].listen()
        addresses.append(str(path))
    code = f"""
import socket, tempfile
own_tcp = socket.create_server(("127.0.0.1", 0))
own_unix = socket.socket(socket.AF_UNIX)
own_unix.bind(tempfile.mktemp())
own_unix.listen()
for address in [own_tcp.getsockname(), own_unix.getsockname(), *{addresses!r}]:
    family = socket.AF_UNIX if isinstance(address, str) else socket.AF_INET
    print(socket.socket(family).connect_ex(address) == 0)
"""
    assert get_output(any_user, format_python_command(code)).split() == ["True"] * 2 + ["False"] * len(addresses)
    for listener in listeners:
        listener.close()


@only_on_linux
def test_a_command_has_no_capability_and_sees_no_other_process(any_user):
    output = get_output(
        any_user, "grep -E 'CapEff|Seccomp:' /proc/self/status; cat /proc/1/environ; ls -d /proc/[0-9]*; :"
    )
    assert "CapEff:\t0000000000000000\nSeccomp:\t2\n" in output and "environ: Permission denied" in output
    assert f"/proc/{os.getpid()}\n" not in output


def test_the_temporary_directory_belongs_to_one_chat(environment):
    with ToolSession(environment) as session, ToolSession(environment) as other_session:
        path = session.call_tool("run", command="mktemp")["result"]["output"].strip()
        assert session.call_tool("run", command=f"test -f {path}")["result"]["exitCode"] == 0
        assert other_session.call_tool("run", command=f"test -f {path}")["result"]["exitCode"] == 1
    assert not os.path.exists(path) and not list((environment.state_directory / "sandboxes").iterdir())


def test_a_file_without_a_backup_is_read_only_unless_a_dialog_named_it(environment):
    with environment.write_file("large.bin", "").open("wb") as file:
        file.truncate(65 << 20)
    assert run_sandboxed(environment, "rm large.bin")["result"]["exitCode"] == 1
    environment.run_sidecar("permissions", "reset")
    assert "not undoable: root-1:large.bin" in environment.call_tool("run", command="rm large.bin")["text"]


def test_plan_mode_has_git_and_a_read_only_sandbox(environment):
    environment.write_file("a.txt", "old\n")
    commit_all(environment)
    log, read, write, outside = environment.call_tools(
        ("git", {"args": ["log", "--format=%s"]}),
        ("run", {"command": "cat a.txt > $(mktemp) && cat a.txt"}),
        ("run", {"command": "echo new > a.txt"}),
        ("run", {"command": "true", "sandbox": False}),
        arguments=("--plan", "--approve", "all"),
    )
    assert (log["result"]["output"], read["result"]["output"]) == ("start\n", "old\n")
    assert "plan mode" in write["text"] and environment.read_file("a.txt") == "old\n"
    assert not outside["ok"] and "Plan mode" in outside["text"]


@only_on_linux
def test_without_a_sandbox_a_command_needs_approval_or_a_prefix(environment):
    environment.launcher = NO_NAMESPACE_LAUNCHER
    check = get_sandbox_check(environment)
    assert check["verdict"] == "note" and "user namespace" in check["detail"]
    environment.run_sidecar("permissions", "allow-sandboxed")
    environment.run_sidecar("permissions", "allow", "echo")
    calls = [("run", {"command": "touch a"}), ("run", {"command": "echo a"})]
    rejected, allowed = environment.call_tools(*calls, arguments=("--approve", "none"))
    assert not rejected["ok"] and not (environment.project / "a").exists()
    assert allowed["result"]["sandboxed"] is False and "sandbox is unavailable" in allowed["text"]
    assert not environment.call_tools(calls[1], arguments=("--plan", "--approve", "all"))[0]["ok"]


# Projects


def assert_tests_pass(environment, command, expected):
    result = run_sandboxed(environment, command)["result"]
    assert result["exitCode"] == 0 and expected in result["output"], result["output"]
    return [file["path"] for file in result["changedFiles"]]


def test_pytest_passes_in_a_virtual_environment(any_user):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", any_user.project / ".venv"], check=True)
    (site_packages,) = any_user.project.glob(".venv/lib/*/site-packages")
    shutil.copytree(sysconfig.get_paths()["purelib"], site_packages, dirs_exist_ok=True)
    any_user.write_file(".env", SECRET)
    any_user.write_file(
        "test_a.py",
        "import multiprocessing, socket\n"
        "def test_a(tmp_path):\n"
        "    server = socket.create_server(('localhost', 0))\n"
        "    socket.create_connection(server.getsockname())\n"
        "    with multiprocessing.Pool(1) as pool:\n"
        "        assert pool.map(abs, [-1]) == [1]\n",
    )
    assert assert_tests_pass(any_user, ".venv/bin/python -m pytest -q", "1 passed") == []


def test_npm_test_passes(any_user):
    any_user.variables["PATH"] += f":{Path(NODE).parent}"
    any_user.write_file(".npmrc", f"//localhost/:_authToken={SECRET}")
    any_user.write_file("package.json", json.dumps({"scripts": {"test": "node --test"}}))
    any_user.write_file("a.test.js", "require('node:test')('a', () => require('node:assert').equal(1, 1));")
    assert assert_tests_pass(any_user, "npm test", "pass 1") == []


def test_cargo_test_passes_with_a_cached_dependency(any_user):
    any_user.variables["PATH"] += f":{Path(shutil.which('cargo')).parent}"
    for name, default in [("CARGO_HOME", "~/.cargo"), ("RUSTUP_HOME", "~/.rustup")]:
        any_user.variables[name] = os.path.expanduser(os.environ.get(name, default))
    any_user.write_file("Cargo.toml", '[package]\nname = "a"\nedition = "2024"\n[dependencies]\nhex = "0.4"\n')
    any_user.write_file("src/lib.rs", '#[test]\nfn a() { assert_eq!(hex::encode("a"), "61"); }\n')
    assert assert_tests_pass(any_user, "cargo test --offline", "1 passed") == ["Cargo.lock"]


def test_make_passes(any_user):
    any_user.variables["PATH"] += f":{Path(shutil.which('make')).parent}"
    any_user.write_file(".gitignore", "/main\n")
    any_user.write_file("main.c", '#include <stdio.h>\nint main(void) { puts("passed"); }\n')
    any_user.write_file("Makefile", "test: main\n\t./main\n")
    assert assert_tests_pass(any_user, "make test", "passed") == []

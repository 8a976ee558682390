"""Three jobs on released packages, each scripted for echo's tools and for a shell.

Both sides fetch the same code, and learn each name at the same point: a round uses only what the prompt and the earlier
rounds have shown. The shell finds each definition by a pattern, so it spends no step on line numbers.
"""

import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections import namedtuple
from pathlib import Path

from harness import agents

# `shell_rounds` groups the steps that could share a request. `expected_texts` must be in each side's results.
Job = namedtuple("Job", "name prompt install echo_calls shell_rounds expected_texts")


def prepare_project(job):
    """Returns a git repository with the job's package and its dependencies. Downloads them on first use."""
    project = agents.REPOSITORY / "target" / "bench" / "jobs" / job.name
    if not project.is_dir():
        partial_project = project.with_name("partial")
        shutil.rmtree(partial_project, ignore_errors=True)
        partial_project.mkdir(parents=True)
        run_command(partial_project, "git", "init", "--quiet")
        (partial_project / ".git/info/exclude").write_text(".venv\nnode_modules\n__pycache__\n.pytest_cache\n")
        job.install(partial_project)
        partial_project.rename(project)
    return project


def run_command(directory, *command):
    subprocess.run(command, cwd=directory, check=True, stdout=subprocess.DEVNULL)


def commit_package(project, message, *download_command):
    """Commits the content of the one archive that `download_command` writes to its working directory."""
    with tempfile.TemporaryDirectory() as directory:
        run_command(directory, *download_command)
        (archive_path,) = Path(directory).iterdir()
        with tarfile.open(archive_path) as archive:
            archive.extractall(directory)
        archive_path.unlink()
        (package,) = Path(directory).iterdir()
        shutil.copytree(package, project, dirs_exist_ok=True)
    run_command(project, "git", "add", "--all")
    run_command(project, "git", "-c", "user.name=bench", "-c", "user.email=bench@localhost", "commit", "-m", message)


def commit_python_package(project, name, version):
    command = [sys.executable, "-m", "pip", "download", "--no-deps", "--no-binary", name, f"{name}=={version}"]
    commit_package(project, f"Release {version}", *command)


def install_click(project):
    commit_python_package(project, "click", "8.1.3")
    run_command(project, sys.executable, "-m", "venv", ".venv")
    run_command(project, ".venv/bin/python", "-m", "pip", "install", "pytest==7.4.4")


def install_router(project):
    commit_package(project, "Release 9.11.0", "npm", "pack", "--silent", "find-my-way@9.11.0")
    # The package's other development dependencies are for its linter and its benchmarks.
    with tempfile.TemporaryDirectory() as directory:
        run_command(directory, "npm", "install", "--ignore-scripts", "find-my-way@9.11.0", "proxyquire@2", "rfdc@1")
        shutil.move(f"{directory}/node_modules", project)


def install_flask(project):
    commit_python_package(project, "flask", "3.0.2")
    commit_python_package(project, "flask", "3.0.3")
    run_command(project, sys.executable, "-m", "pip", "install", "--target", ".venv/lib", "itsdangerous==2.2.0")


def prefix_lines(prefix, text):
    return "".join(prefix + line for line in text.splitlines(keepends=True))


def print_class(name, path):
    return f"sed -n '/^class {name}[(:]/,/^class /p' {path}"


def print_method(name, path):
    return f"sed -n '/^    def {name}(/,/^    def /p' {path}"


CLASS_CHECK = (
    '        if self.command_class and kwargs.get("cls") is None:\n            kwargs["cls"] = self.command_class\n\n'
)
DECORATOR = "        def decorator(f: t.Callable[..., t.Any]) -> Command:\n"
NEXT_TEST = "def test_group_no_parens(runner):\n"
NEW_TEST = """def test_custom_command_class_no_parens():
    class Custom(click.Command):
        pass

    group = click.Group()
    group.command_class = Custom
    assert isinstance(group.command(lambda: None), Custom)


"""
TEST_FILE = "tests/test_command_decorators.py"
PYTEST = f"PYTHONPATH=src .venv/bin/python -m pytest -q tests/test_commands.py {TEST_FILE}"
BUG_FIX = Job(
    name="bug-fix",
    prompt=f"`@group.command` without parentheses fails if the group has a command_class. Fix it; test in {TEST_FILE}.",
    install=install_click,
    echo_calls=[
        ("read", {"items": [{"symbol": "Group.command"}, {"path": TEST_FILE}]}),
        (
            "write",
            {
                "changes": [
                    {
                        "path": "src/click/core.py",
                        "replacements": [
                            {"old": CLASS_CHECK, "new": ""},
                            {"old": DECORATOR, "new": CLASS_CHECK + DECORATOR},
                        ],
                    },
                    {"path": TEST_FILE, "replacements": [{"old": NEXT_TEST, "new": NEW_TEST + NEXT_TEST}]},
                ],
                "postCommand": PYTEST,
            },
        ),
    ],
    shell_rounds=[
        ["grep -rn -A42 '^    def command(' src", f"cat {TEST_FILE}"],
        [
            f"*** Begin Patch\n*** Update File: src/click/core.py\n@@\n{prefix_lines('-', CLASS_CHECK)}"
            f"@@\n{prefix_lines('+', CLASS_CHECK)} {DECORATOR}"
            f"*** Update File: {TEST_FILE}\n@@\n{prefix_lines('+', NEW_TEST)} {NEXT_TEST}*** End Patch",
            PYTEST,
        ],
    ],
    expected_texts=["assert (", "28 passed"],
)

OLD_CODE = "const NullObject = function () {}\nNullObject.prototype = Object.create(null)\n"
NEW_CODE = """// Its instances inherit no properties, so they are safe as dictionaries.
class EmptyObject {}
Object.setPrototypeOf(EmptyObject.prototype, null)
delete EmptyObject.prototype.constructor
"""
NODE_TEST = "node --test --test-reporter=tap 'test/*.test.js' | tail -8"
REFACTORING = Job(
    name="refactoring",
    prompt="Rename NullObject to EmptyObject, move its module to match, rewrite it as a class, and run the tests.",
    install=install_router,
    echo_calls=[
        ("search", {"query": "NullObject|null-object", "regex": True, "context": 2}),
        (
            "write",
            {
                "changes": [
                    {
                        "path": "lib/null-object.js",
                        "to": "lib/empty-object.js",
                        "replacements": [{"old": OLD_CODE, "new": NEW_CODE}],
                    },
                    {
                        "glob": "*.js",
                        "replacements": [
                            {"old": "NullObject", "new": "EmptyObject", "wholeWord": True, "all": True},
                            {"old": "/null-object'", "new": "/empty-object'", "all": True},
                        ],
                    },
                ],
                "postCommand": NODE_TEST,
            },
        ),
    ],
    shell_rounds=[
        ["git grep --heading -nE -C2 'NullObject|null-object'"],
        [
            "*** Begin Patch\n*** Update File: lib/null-object.js\n*** Move to: lib/empty-object.js\n@@\n"
            f"{prefix_lines('-', OLD_CODE)}{prefix_lines('+', NEW_CODE)}*** End Patch",
            "grep -rlE 'NullObject|null-object' lib test | "
            "xargs sed -i \"s/\\bNullObject\\b/EmptyObject/g; s,/null-object',/empty-object',g\"",
            NODE_TEST,
        ],
    ],
    expected_texts=["Object.create(null)", "# fail 0"],
)

DEPENDENCY = ".venv/lib/itsdangerous"
REVIEW = Job(
    name="review",
    prompt="Review the source changes of the last commit, and explain how a session cookie is signed and checked.",
    install=install_flask,
    echo_calls=[
        ("git", {"args": ["show", "HEAD", "--", "src"]}),
        (
            "read",
            {
                "items": [
                    {"symbol": "SecureCookieSessionInterface"},
                    {"symbol": "Flask.process_response"},
                    {"symbol": "BlueprintSetupState"},
                    {"symbol": "Blueprint.register"},
                ]
            },
        ),
        (
            "read",
            {
                "items": [
                    {"symbol": "TaggedJSONSerializer"},
                    {"symbol": "URLSafeSerializerMixin", "path": DEPENDENCY},
                    {"symbol": "TimestampSigner", "path": DEPENDENCY},
                    {"symbol": "Signer", "path": DEPENDENCY},
                ]
            },
        ),
    ],
    shell_rounds=[
        ["git show HEAD -- src"],
        [
            print_class("SecureCookieSessionInterface", "src/flask/sessions.py"),
            print_method("process_response", "src/flask/app.py"),
            print_class("BlueprintSetupState", "src/flask/sansio/blueprints.py"),
            print_method("register", "src/flask/sansio/blueprints.py"),
        ],
        [
            print_class("TaggedJSONSerializer", "src/flask/json/tag.py"),
            print_class("URLSafeSerializerMixin", f"{DEPENDENCY}/url_safe.py"),
            print_class("TimestampSigner", f"{DEPENDENCY}/timed.py"),
            print_class("Signer", f"{DEPENDENCY}/signer.py"),
        ],
    ],
    expected_texts=["+def _lazy_sha1", "def save_session", "cli_resolved_group", "def untag", "def derive_key"],
)

JOBS = [BUG_FIX, REFACTORING, REVIEW]

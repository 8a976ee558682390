"""The shell and the variables that a command gets."""

import shutil

import pytest

from features.history.helpers import run_chat_turn
from features.workers.helpers import commit_all

from .helpers import SECRET, needs_sandbox

pytestmark = needs_sandbox


def use_bash(environment, bashrc):
    environment.variables["SHELL"] = shutil.which("bash")
    (environment.home / ".bashrc").write_text(f"case $- in *i*) ;; *) return ;; esac\necho Welcome\n{bashrc}\n")


def get_outside_output(environment, command):
    return environment.call_tool("run", command=command, sandbox=False)["result"]["output"]


def write_program(path, script):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)


def test_variables_from_bashrc_are_set_but_no_secret_in_the_sandbox(environment):
    use_bash(environment, f"export MODE='a\nb' API_KEY={SECRET} DATABASE_URL=postgres://app:{SECRET}@db")
    command = 'echo "$MODE $API_KEY $DATABASE_URL"'
    assert get_outside_output(environment, command) == f"a\nb {SECRET} postgres://app:{SECRET}@db\n"
    assert environment.call_tool("run", command=command)["result"]["output"] == "a\nb  \n"


def test_pi_gets_a_variable_from_the_shells_start_up_files(pi):
    use_bash(pi, f"export PROVIDER_API_KEY={SECRET}")
    extension = pi.home / "record.mjs"
    record = pi.home / "recorded"
    extension.write_text(
        f"import fs from 'node:fs'; export default () => fs.writeFileSync('{record}', process.env.PROVIDER_API_KEY);"
    )
    pi.set_setting("providers.pi.extensions", [str(extension)])
    run_chat_turn(pi)
    assert record.read_text() == SECRET


@pytest.mark.parametrize("shell", ["bash", "sh"])
def test_the_path_survives_an_exec_of_another_shell(environment, shell):
    write_program(environment.home / "tools/tool", "echo found")
    start_up_script = 'export PATH="$HOME/tools:$PATH"\nexec /bin/sh'
    if shell == "bash":
        use_bash(environment, start_up_script)
    else:
        (environment.home / ".profile").write_text(start_up_script)
    assert environment.call_tool("run", command="tool")["result"]["output"] == "found\n"


def test_a_posix_shell_runs_commands_whatever_the_users_shell_is(environment):
    write_program(environment.bin_directory / "nu", "exit 1")
    environment.variables["SHELL"] = str(environment.bin_directory / "nu")
    assert get_outside_output(environment, "for word in a b; do echo $word; done") == "a\nb\n"


def test_git_waits_for_no_editor_and_no_pager(environment):
    environment.variables.update(EDITOR="sleep 600 #", GIT_PAGER="sleep 600")
    environment.write_file("a", "old\n")
    commit_all(environment)
    script = """git config user.name a; git config user.email a@localhost; git config core.editor 'sleep 600 #'
        git branch base; git checkout -qb one; echo 1 > a; git commit -qam one
        git checkout -q base; echo 2 > a; git commit -qam two; git rebase one; echo 3 > a; git add a
        git rebase --continue && git -p log --format=%s"""
    assert get_outside_output(environment, script).endswith("two\none\nstart\n")

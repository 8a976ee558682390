"""Installing the package, and the consistency of its resources and the docs."""

import ast
import inspect
import json
import os
import re
import shutil
import subprocess
import sysconfig
import zipfile
from pathlib import Path

from harness import agents
from harness.environment import SIDECAR
from harness.model import make_call_response, make_text_response
from harness.processes import get_child_processes
from headless import sublime

DOCS = agents.REPOSITORY / "docs"


def create_file_in_chat(environment, editor, name):
    environment.model.queue_replies(
        make_call_response("create", path=name, content=""), make_text_response(f"Made {name}.")
    )
    editor.start_chat()
    editor.send_message("go")
    editor.approve_dialog()
    editor.wait_for_turn_end(f"Made {name}.")


def test_install_writes_the_package_and_prints_the_next_step(environment):
    package = environment.data_directory / "Installed Packages" / "echo.sublime-package"
    assert "echo: Start Chat" in environment.run_sidecar("install").stdout
    assert list(package.parent.iterdir()) == [package]


def test_uninstall_removes_the_package_but_not_the_settings(environment):
    package = environment.data_directory / "Installed Packages" / "echo.sublime-package"
    environment.run_sidecar("install")
    assert package.exists()
    assert environment.run_sidecar("uninstall").returncode == 0
    assert not package.exists()
    assert environment.settings_file.exists()


def test_an_upgrade_over_a_running_sidecar_keeps_the_chat_and_its_undo_history(latest_codex_env, editor):
    create_file_in_chat(latest_codex_env, editor, "a")
    new_binary = latest_codex_env.bin_directory / "echo-sidecar"
    new_binary.write_bytes(SIDECAR.read_bytes() + b"a later build")
    new_binary.chmod(0o755)
    subprocess.run(
        [new_binary, "install", "--data-dir", latest_codex_env.data_directory], check=True, capture_output=True
    )
    old_pids = set(editor.get_sidecar_pids())
    editor.reload_plugin()
    editor.run_palette_command("Undo Turn")
    editor.wait_until(lambda: "Undid" in editor.transcript and "Made a." in editor.transcript)
    command_line = get_child_processes(os.getpid())[
        editor.wait_until(lambda: set(editor.get_sidecar_pids()) - old_pids).pop()
    ]
    assert latest_codex_env.read_project_files() == {}
    assert Path(command_line.partition(" serve ")[0]).read_bytes().endswith(b"a later build")


def test_a_built_checkout_works_as_a_loose_package(latest_codex_env, editor):
    unpacked_directory = latest_codex_env.data_directory / "Packages" / "echo"
    shutil.copytree(
        agents.REPOSITORY, unpacked_directory, ignore=shutil.ignore_patterns("target", "node_modules", ".git")
    )
    (latest_codex_env.data_directory / "Installed Packages" / "echo.sublime-package").unlink()
    editor.restart_with_hot_exit()
    editor.run_palette_command("Start Chat")
    editor.wait_until(lambda: "cargo run --release -- install" in editor.transcript)
    (unpacked_directory / "target" / "release").mkdir(parents=True)
    shutil.copy(SIDECAR, unpacked_directory / "target" / "release" / f"echo-sidecar{agents.EXE}")
    create_file_in_chat(latest_codex_env, editor, "a")


def test_the_packages_files_follow_package_controls_rules(editor, built_package):
    with zipfile.ZipFile(built_package) as archive:
        names = set(archive.namelist())
        assert "leaves your machine" in archive.read("README.md").decode()
    assert {"LICENSE", "THIRD_PARTY_NOTICES.md", *editor.host.load_resource("messages.json").values()} <= names
    forbidden_pattern = (
        r"\.(pyc|cache|sublime-(package|workspace|mousemap))$|^(__init__.py|package-metadata.json|.no-sublime-)"
    )
    assert not [name for name in names if re.search(forbidden_pattern, name)]


def test_the_packages_source_follows_package_controls_rules(built_package):
    with zipfile.ZipFile(built_package) as archive:
        source = "".join(archive.read(name).decode() for name in archive.namelist() if name.endswith(".py"))
    # Package Control's reviewer checks the name prefix of base classes too.
    assert set(re.findall(r"class ([A-Z][a-z]*)\w*\(sublime_plugin\.\w+Command\)", source)) == {"Echo"}
    assert not re.search(r"sys\.path|os\.system|import platform|from \.+echo\b", source)
    assert source.count("subprocess.Popen(") == source.count("creationflags=subprocess.CREATE_NO_WINDOW") == 1


def test_key_bindings_and_menus_follow_package_controls_rules(editor):
    assert all(binding["context"][0]["key"] == "echo" for binding in editor.host.load_resource(".sublime-keymap"))
    assert [menu["id"] for menu in editor.host.load_resource("Main.sublime-menu")] == ["tools", "preferences"]
    palette = editor.host.load_resource(".sublime-commands")
    assert [entry["caption"] for entry in palette if not entry["caption"].startswith("echo: ")] == [
        "Preferences: echo Settings",
        "Preferences: echo Key Bindings",
    ]


def test_the_headless_api_matches_the_signatures_in_sublimes_stubs():
    stubs = ast.parse((Path(sysconfig.get_paths()["purelib"]) / "sublime-stubs" / "__init__.pyi").read_text("utf-8"))
    stub_functions = {node.name: node for node in stubs.body if isinstance(node, ast.FunctionDef)}
    for cls in (node for node in stubs.body if isinstance(node, ast.ClassDef)):
        stub_functions.update(
            {f"{cls.name}.{node.name}": node for node in cls.body if isinstance(node, ast.FunctionDef)}
        )
    public_objects = [
        value
        for name, value in vars(sublime).items()
        if name[0] != "_" and getattr(value, "__module__", "") == sublime.__name__
    ]
    members = [
        member for value in public_objects for member in (vars(value).values() if inspect.isclass(value) else [value])
    ]
    functions = [member for member in members if inspect.isfunction(member) and member.__name__[0] != "_"]
    assert len(functions) > 70
    for function in functions:
        arguments = stub_functions[function.__qualname__].args
        parameters = list(inspect.signature(function).parameters)
        expected = [argument.arg for argument in arguments.posonlyargs + arguments.args + arguments.kwonlyargs]
        assert parameters == expected[: len(parameters)], function


def test_every_menu_entry_and_key_binding_refers_to_an_existing_command(editor):
    def flatten_menu(items):
        for item in items:
            yield from flatten_menu(item["children"]) if "children" in item else [item]

    palette = editor.host.load_resource(".sublime-commands")
    files = [
        "Main.sublime-menu",
        "/Context.sublime-menu",
        "Side Bar.sublime-menu",
        "Tab Context.sublime-menu",
        ".sublime-keymap",
    ]
    for entry in [*palette, *(entry for name in files for entry in flatten_menu(editor.host.load_resource(name)))]:
        if entry["command"] == "edit_settings":
            assert editor.host.has_resource(entry["args"]["base_file"].replace("${packages}", "Packages"))
        else:
            inspect.signature(editor.host.commands[entry["command"]].run).bind_partial(**entry.get("args", {}))


def test_every_user_command_has_a_palette_entry(editor):
    palette = editor.host.load_resource(".sublime-commands")
    assert editor.host.commands.keys() - {entry["command"] for entry in palette} == {"echo_edit"}


def test_the_docs_list_exactly_the_palette_commands(editor):
    palette = editor.host.load_resource(".sublime-commands")
    documented_captions = set(
        re.findall(r"`(echo: [^`]+)`", "".join(path.read_text("utf-8") for path in DOCS.glob("*.md")))
    )
    assert documented_captions == {entry["caption"] for entry in palette if entry["caption"].startswith("echo: ")}


def test_the_docs_list_exactly_the_settings():
    def flatten_keys(section, prefix=""):
        for key, value in section.items():
            yield from flatten_keys(value, f"{prefix}{key}.") if value and isinstance(value, dict) else [prefix + key]

    defaults = json.loads(re.sub(r"(?m)^\s*//.*$", "", (agents.REPOSITORY / "Default.sublime-settings").read_text()))
    assert set(re.findall(r"(?m)^\| `([\w.]+)`", (DOCS / "settings.md").read_text("utf-8"))) == set(
        flatten_keys(defaults)
    )


def read_documented_names(page):
    """Returns the names in the first column of the tables in `page`, up to its section on JSON output."""
    text = (DOCS / page).read_text("utf-8").split("## JSON output")[0]
    return set(re.findall(r"(?m)^\| `([a-z_]+)[` ]", text))


def test_the_docs_list_exactly_the_subcommands():
    help_text = subprocess.run([SIDECAR, "--help"], capture_output=True, text=True).stdout
    assert read_documented_names("command-line.md") == set(re.findall(r"(?m)^  (\w+)  ", help_text)) - {"help"}


def test_the_docs_list_exactly_the_protocol_methods(environment):
    # The sidecar's error for an unknown method lists the valid ones.
    error = environment.run_sidecar("serve", input=json.dumps({"id": 1, "method": "?", "params": {}}) + "\n").stdout
    first_cells = re.findall(r"(?m)^\| (`.*?) \|", (DOCS / "protocol.md").read_text("utf-8"))
    assert set(re.findall(r"`(\w+)`", " ".join(first_cells))) == set(re.findall(r"`(\w+)`", error))

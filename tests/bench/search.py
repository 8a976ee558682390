"""Search, listing and completion against ripgrep, on three real trees."""

import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

from harness import agents
from harness.environment import PROTOCOL_VERSION

from .measure import (
    SidecarProcess,
    create_environment,
    get_cpu_ticks,
    get_rss_megabytes,
    measure_medians,
    measure_seconds,
    print_comparison,
)

RIPGREP = [agents.find_bundled_program("codex-new", "rg"), "--hidden", "--no-require-git", "--no-messages"]
LITERAL_QUERIES = {
    "rare": {"query": "tcp_v4_do_rcv"},
    "absent": {"query": "no such words here"},
    "common": {"query": "return"},
    "short": {"query": "Qz"},
    "any case": {"query": "Hugepage_Subpool", "ignoreCase": True},
}
REGEX_WITH_LITERAL_QUERIES = {
    "regex": {"query": r"fn_\w+_unregister\(", "regex": True},
    "alternatives": {"query": "xyzzy|frobnicat(e|or)", "regex": True},
}
OTHER_QUERIES = {
    "regex with no literal": {"query": r"\b[A-Z]{9}\d{7}\b", "regex": True},
    "with a glob": {"query": "frobnicate", "glob": "*.h"},
}


def get_linux_tree():
    """Returns the path of the Linux source tree. Unpacks Debian's linux-source-6.1 on first use."""
    cache = agents.REPOSITORY / "target" / "bench"
    tree = Path(os.environ.get("ECHO_LINUX_TREE", cache / "linux-source-6.1"))
    if not tree.is_dir():
        archive = Path("/usr/src/linux-source-6.1.tar.xz")
        if not archive.is_file():
            sys.exit("Install Debian's linux-source-6.1, or set ECHO_LINUX_TREE to an unpacked kernel.")
        cache.mkdir(exist_ok=True)
        subprocess.run(["tar", "-xf", archive, "-C", cache], check=True)
        # Debian adds a .gitignore pattern that ignores the whole tree.
        (tree / ".gitignore").write_text((tree / ".gitignore").read_text().replace("\n/*\n", "\n"))
    return tree


def time_ripgrep(tree, *arguments):
    return measure_seconds(
        lambda: subprocess.run([*RIPGREP, *arguments], cwd=tree, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
    )


def build_ripgrep_flags(query):
    flags = ["-n"]
    if "regex" not in query:
        flags.append("-F")
    if "ignoreCase" in query:
        flags.append("-i")
    if "glob" in query:
        flags += ["-g", query["glob"]]
    return [*flags, "-e", query["query"]]


def wait_for_index(sidecar):
    """Waits until the sidecar stops using CPU time, which means that indexing has finished."""
    previous_ticks = None
    while (ticks := get_cpu_ticks(sidecar.process.pid)) != previous_ticks:
        previous_ticks = ticks
        time.sleep(0.3)


def measure_search():
    linux = get_linux_tree()
    for tree in (linux, linux / "tools", linux / "kernel" / "trace"):
        with create_environment() as environment:
            measure_tree_search(environment, tree, is_linux=tree == linux)


def measure_tree_search(environment, tree, is_linux):
    count = subprocess.run([*RIPGREP, "--files"], cwd=tree, capture_output=True).stdout.count(b"\n")
    print(f"\n{tree.name}: {count} files")

    def time_first_call(tool, arguments):
        """Times one call, including process start-up, as the ripgrep measurement does."""
        started = time.perf_counter()
        with SidecarProcess(environment, "tool", "--root", tree) as sidecar:
            sidecar.call_tool(tool, **arguments)
            return time.perf_counter() - started

    def compare_with_ripgrep(name, time_echo, arguments, target=None):
        times = measure_medians(time_echo, lambda: time_ripgrep(tree, *arguments), rounds=9 if is_linux else 31)
        print_comparison(name, *times, target)
        return times[0] / times[1]

    for name, query in {**LITERAL_QUERIES, **REGEX_WITH_LITERAL_QUERIES, **OTHER_QUERIES}.items():
        compare_with_ripgrep(
            f"first search, {name}",
            lambda query=query: time_first_call("search", query),
            build_ripgrep_flags(query),
            1.15,
        )
    compare_with_ripgrep(
        "first recursive list, one page", lambda: time_first_call("list", {"recursive": True}), ["--files"], 1.15
    )
    compare_with_ripgrep(
        "first recursive list, whole tree",
        lambda: time_first_call("list", {"recursive": True, "glob": "*.rs"}),
        ["--files", "-g", "*.rs"],
        1.15,
    )

    with SidecarProcess(environment, "tool", "--root", tree) as sidecar:
        sidecar.call_tool("search", **LITERAL_QUERIES["absent"])
        wait_for_index(sidecar)

        def compare_repeated_searches(queries, target):
            return {
                name: compare_with_ripgrep(
                    f"repeated, {name}",
                    lambda query=query: measure_seconds(lambda: sidecar.call_tool("search", **query)),
                    build_ripgrep_flags(query),
                    target,
                )
                for name, query in queries.items()
            }

        ratios = compare_repeated_searches(LITERAL_QUERIES, 1.15)
        selected_ratios = [ratios[name] for name in ("rare", "common", "short", "any case")]
        print_comparison(
            "repeated literals, geometric mean",
            statistics.geometric_mean(selected_ratios),
            1,
            0.25 if is_linux else None,
            "x",
        )
        compare_repeated_searches(REGEX_WITH_LITERAL_QUERIES, 0.5 if is_linux else 1.15)
        compare_repeated_searches(OTHER_QUERIES, 1.15)
        print_comparison("memory / the limit", get_rss_megabytes(sidecar.process.pid), 150, 1, "MB")
        for tool, arguments in [("search", {"query": "static int"}), ("list", {"recursive": True})]:
            answer = sidecar.call_tool(tool, **arguments)
            as_json = json.dumps(answer["result"], separators=(",", ":"), ensure_ascii=False)
            print_comparison(
                f"{tool} as text / as JSON", len(answer["text"].encode()), len(as_json.encode()), 0.7, "bytes"
            )


def measure_completion():
    if not shutil.which("fzf"):
        sys.exit("Install fzf, the peer of this benchmark.")
    tree = get_linux_tree()
    with create_environment() as environment, SidecarProcess(environment, "serve") as sidecar:
        sidecar.send_request("hello", protocol=PROTOCOL_VERSION)
        sidecar.send_request("open", chat=1, folders=[{"path": str(tree)}])

        def time_echo(query):
            return measure_seconds(
                lambda: sidecar.send_request("act", chat=1, action={"action": "complete", "query": query, "open": []})
            )

        def run_fzf(query):
            files = subprocess.Popen([*RIPGREP, "--files"], cwd=tree, stdout=subprocess.PIPE)
            with files:
                subprocess.run(["fzf", "--filter", query], stdin=files.stdout, stdout=subprocess.DEVNULL)

        time_echo("")
        for query in ("s", "sched", "net/ipv4/tcp", "drvgpuamd"):
            times = measure_medians(
                lambda query=query: time_echo(query), lambda query=query: measure_seconds(lambda: run_fzf(query))
            )
            print_comparison(f"@{query} / rg --files | fzf --filter", *times, 0.2)

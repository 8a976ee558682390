"""Fails if the top-level modules of a crate import each other in a cycle, which rustc allows."""

from __future__ import annotations

import re
import sys
from pathlib import Path
from typing import Dict, Set

# For each top-level module, the other top-level modules that it imports.
ImportGraph = Dict[str, Set[str]]

CRATES_DIRECTORY = Path(__file__).resolve().parents[1] / "sidecar"


def list_first_segments(source: str) -> set[str]:
    """Returns `a` and `b` for `crate::a::X`, and for `crate::{a::{X, Y}, b}`."""
    names = set(re.findall(r"\bcrate::(\w+)", source))
    for group in re.findall(r"use crate::\{([^;]*)\};", source):
        while "{" in group:
            group = re.sub(r"\{[^{}]*\}", "", group)
        names.update(re.findall(r"(?:^|,)\s*(\w+)", group))
    return names


def map_names_to_modules(root_source: str) -> dict[str, str]:
    """Maps each module of the crate root, and each name that the root re-exports, to its top-level module."""
    modules = {name: name for name in re.findall(r"\bmod (\w+);", root_source)}
    owners = {}
    for module, path in re.findall(r"\buse (?:self::|crate::)?(\w+)::([^;]*);", root_source):
        if module in modules:
            owners.update(dict.fromkeys(re.findall(r"(\w+)\s*(?:[,}]|$)", path), module))
    return {**owners, **modules}


def build_graph(crate_root: Path) -> ImportGraph:
    owners = map_names_to_modules(crate_root.read_text("utf-8"))
    graph: ImportGraph = {}
    for path in sorted(crate_root.parent.rglob("*.rs")):
        if path != crate_root and path.name != "tests.rs":
            module = Path(path.relative_to(crate_root.parent).parts[0]).stem
            source = re.sub(r"(?m)^\s*//.*$", "", path.read_text("utf-8"))
            imports = {owners[name] for name in list_first_segments(source) if name in owners}
            graph.setdefault(module, set()).update(imports - {module})
    return graph


def find_cycle(graph: ImportGraph, path: list[str]) -> list[str] | None:
    """Returns a cycle that is reachable from the last module of `path`, or None."""
    for module in sorted(graph.get(path[-1], ())):
        if module in path:
            return [*path[path.index(module) :], module]
        if cycle := find_cycle(graph, [*path, module]):
            return cycle
    return None


def check_crates() -> int:
    exit_status = 0
    for crate_root in [*CRATES_DIRECTORY.glob("*/src/lib.rs"), *CRATES_DIRECTORY.glob("*/src/main.rs")]:
        graph = build_graph(crate_root)
        for module in graph:
            if cycle := find_cycle(graph, [module]):
                print(f"Import cycle in {crate_root.parents[1].name}: {' -> '.join(cycle)}", file=sys.stderr)
                exit_status = 1
                break
    return exit_status


if __name__ == "__main__":
    sys.exit(check_crates())

"""Prints THIRD_PARTY_NOTICES.md: the crates of Cargo.lock that are in a released binary, and their licences."""

from __future__ import annotations

import itertools
import json
import re
import subprocess
import sys
from pathlib import Path

TARGETS = [
    "aarch64-apple-darwin",
    "aarch64-unknown-linux-musl",
    "x86_64-apple-darwin",
    "x86_64-pc-windows-msvc",
    "x86_64-unknown-linux-musl",
]
# Any other licence must be reviewed before a release contains it.
ALLOWED_LICENCES = {
    "0BSD",
    "Apache-2.0",
    "BSD-2-Clause",
    "BSD-3-Clause",
    "BSL-1.0",
    "CC0-1.0",
    "ISC",
    "LLVM-exception",
    "MIT",
    "MIT-0",
    "MPL-2.0",
    "Unicode-3.0",
    "Unlicense",
    "Zlib",
}

# These MIT crates are published without their licence file. Each copyright line is from the crate's repository.
MISSING_COPYRIGHTS = {
    "tree-sitter-cpp": "Copyright (c) 2014 Max Brunsfeld",
    "tree-sitter-java": "Copyright (c) 2017 Ayman Nadeem",
    "tree-sitter-ruby": "Copyright (c) 2016 Rob Rix",
    "tree-sitter-typescript": "Copyright (c) 2017 Max Brunsfeld",
}

INTRODUCTION = """\
# Third-party notices

`scripts/notices.py` writes this file from `Cargo.lock`.

`echo-sidecar` contains Rust's standard library, SQLite, which is in the public domain, and the crates below. The Linux
releases also contain musl, © 2005-2020 Rich Felker, et al., under the MIT licence. The standard library, and each crate
that offers the choice, is used under Apache-2.0, whose text is in [LICENSE](LICENSE). The other licences follow the
table. No crate is modified, and `cargo vendor` fetches their source.

The binary also contains token formats, which are derived at build time from the rules in the crate `secrets_scanner`.
Under the MIT licence, those are © 2026 whit3rabbit, and © 2019, 2026 Zachary Rice (Gitleaks and Betterleaks). Under
Apache-2.0, they are © 2025-2026 MongoDB, Inc. (Kingfisher), and © 2022, 2026 Praetorian Security, Inc. (Nosey Parker
and Titus).

| Crate | Version | Licence |
|---|---|---|"""


def run_cargo(*arguments: str) -> str:
    return subprocess.run(["cargo", *arguments, "--locked"], check=True, stdout=subprocess.PIPE).stdout.decode()


def list_shipped_crates() -> set[tuple[str, ...]]:
    targets = [f"--target={target}" for target in TARGETS]
    tree = run_cargo("tree", "--package=echo-sidecar", "--edges=normal,no-proc-macro", "--prefix=none", *targets)
    return set(re.findall(r"(?m)^(\S+) v(\S+)", tree))


def read_notices(licence: str, directories: list[Path]) -> list[str]:
    """`directories` lists the crate first, then the other crates of its repository, one of which may have the text."""
    offers_apache = "AND" not in licence and "Apache-2.0" in re.split(r" OR |\s*/\s*", licence)
    name_pattern = re.compile("notice" if offers_apache else "notice|licen[cs]e|copying|copyright", re.IGNORECASE)
    # A crate that wraps a C library may have only that library's file.
    for directory, depth in itertools.product(directories, ["*", "*/*"]):
        files = sorted(path for path in directory.glob(depth) if name_pattern.match(path.name) and path.is_file())
        if files or offers_apache:
            texts = (re.sub(r"(?m)[ \t]+$", "", path.read_text("utf-8")).strip("\n") for path in files)
            return [text for text in texts if not text.lstrip().startswith("Apache License\n")]
    sys.exit(f"{directories[0].name} comes with no licence text.")


def main() -> None:
    shipped_crates = list_shipped_crates()
    lines = [INTRODUCTION]
    crate_names_by_text: dict[str, set[str]] = {}
    crates = json.loads(run_cargo("metadata", "--format-version=1"))["packages"]
    for crate in sorted(crates, key=lambda crate: (crate["name"], crate["version"])):
        name = crate["name"]
        version = crate["version"]
        licence = crate["license"] or "none"
        if not crate["source"] or (name, version) not in shipped_crates:
            continue
        if not set(re.findall(r"[\w.-]+", licence)) <= ALLOWED_LICENCES | {"AND", "OR", "WITH"}:
            sys.exit(f"{name} has a licence that is not in ALLOWED_LICENCES: {licence}")
        lines.append(f"| {name} | {version} | {licence} |")
        if name in MISSING_COPYRIGHTS:
            text = f"{MISSING_COPYRIGHTS[name]}\n\nUnder the MIT licence, whose terms are given for tree-sitter."
            crate_names_by_text.setdefault(text, set()).add(name)
            continue
        repository_crates = [crate, *(other for other in crates if other["repository"] == (crate["repository"] or ""))]
        for text in read_notices(licence, [Path(member["manifest_path"]).parent for member in repository_crates]):
            crate_names_by_text.setdefault(text, set()).add(name)
    for text, crate_names in crate_names_by_text.items():
        lines.append(f"\n## {', '.join(sorted(crate_names))}\n\n````\n{text}\n````")
    print("\n".join(lines))


if __name__ == "__main__":
    main()

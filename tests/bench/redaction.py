"""Measures the cost of redaction in a read. The baseline reads a copy that `allowed_globs` exempts."""

from harness import agents

from .measure import SidecarProcess, create_environment, measure_medians, measure_seconds, print_comparison

FILE_BYTES = 1_000_000


def join_files(paths):
    content = b"".join(path.read_bytes() for path in sorted(paths) if path.is_file())
    repeated = content * (FILE_BYTES // len(content) + 1)
    return repeated[:FILE_BYTES].decode(errors="ignore")


def measure_redaction():
    samples = {
        "Rust": join_files(agents.REPOSITORY.glob("sidecar/**/*.rs")),
        "a lock file": join_files([agents.MODULES.parent / "package-lock.json"]),
        "minified JavaScript": join_files(agents.MODULES.glob("pi-new/dist/**/*.min.js")),
    }
    with create_environment() as environment:
        environment.set_setting("local_tools.allowed_globs", ["exempt.txt"])
        with SidecarProcess(environment, "tool") as sidecar:
            for name, text in samples.items():
                environment.write_file("scanned.txt", text)
                environment.write_file("exempt.txt", text)
                timings = measure_medians(
                    lambda: measure_seconds(lambda: sidecar.call_tool("read", path="scanned.txt")),
                    lambda: measure_seconds(lambda: sidecar.call_tool("read", path="exempt.txt")),
                    rounds=501,
                )
                print_comparison(f"read of 1 MB of {name} / the same without redaction", *timings, 1.1)

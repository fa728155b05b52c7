"""Prints the licence of every crate that is compiled into the binary or its browser bundle."""

import json
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

BUILDS = [
    [],
    ["--target", "wasm32-unknown-unknown", "--no-default-features", "--features", "hydrate"],
]
LICENCE_FILE_STARTS = ("licen", "copying", "copyright", "notice", "unlicense")
INTRODUCTION = """\
infill is made with the crates below. Each text follows the list of the crates that ship it.

It also holds Rust's standard library (MIT OR Apache-2.0), SQLite and the IANA time zone database
(both in the public domain), the font Inter (LICENSE-INTER), icons from Lucide (LICENSE-LUCIDE), and
the demo's weather data (CC0)."""
NO_TEXT = (
    "These ship no text of their licence. Each is under the standard text of the one it names."
)


def run_cargo(*arguments: str) -> str:
    return subprocess.check_output(["cargo", *arguments, "--locked"], text=True)


def embedded_packages() -> list[dict[str, Any]]:
    """Leaves out infill's own crates, and those that only run while it is being compiled."""
    embedded = set()
    for build in BUILDS:
        tree = run_cargo("tree", "--edges", "normal,no-proc-macro", "--prefix", "none", *build)
        embedded |= {tuple(line.split()[:2]) for line in tree.splitlines()}
    packages = json.loads(run_cargo("metadata", "--format-version", "1", "--all-features"))
    return [
        package
        for package in packages["packages"]
        if package["source"] and (package["name"], f"v{package['version']}") in embedded
    ]


def licence_texts(package: dict[str, Any]) -> set[str]:
    """Looks in every folder, since a bundled C library has its licence beside its source."""
    files = Path(package["manifest_path"]).parent.rglob("*")
    return {
        file.read_text(encoding="utf-8", errors="replace").strip()
        for file in files
        if file.name.lower().startswith(LICENCE_FILE_STARTS)
        and file.is_file()
        and file.suffix != ".rs"
    }


def main() -> None:
    crates_by_text: dict[str, list[str]] = defaultdict(list)
    for package in embedded_packages():
        texts = licence_texts(package)
        if not texts and not package["license"]:
            sys.exit(f"error: {package['name']} states no licence, so it cannot be shipped")
        label = f"{package['name']} {package['version']} ({package['license']})"
        if not texts and package["authors"]:
            label += f", by {', '.join(package['authors'])}"
        for text in sorted(texts) or [NO_TEXT]:
            crates_by_text[text].append(label)
    print(INTRODUCTION)
    for text, crates in crates_by_text.items():
        print("", "=" * 100, *crates, "-" * 100, text, sep="\n")


if __name__ == "__main__":
    main()

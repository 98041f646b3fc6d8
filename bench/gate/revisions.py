"""Exports a revision from the repository and builds it, without modifying the working tree."""

import contextlib
import hashlib
import os
import shutil
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from .process import GateError, run_command

ROOT = Path(__file__).resolve().parents[2]
BUILD_SCRIPT = ROOT / "scripts/lib/build-gate"
MAX_CACHED_BUILDS = 24


def run_git(*arguments: str) -> bytes:
    return run_command(["git", "-C", ROOT, *arguments], f"git {arguments[0]} failed")


@dataclass(frozen=True)
class Revision:
    label: str
    commit: str | None  # None for the working tree

    def export_sources(self, directory: Path) -> None:
        directory.mkdir(parents=True)
        if self.commit is not None:
            archive = run_git("archive", self.commit)
            run_command(["tar", "-x", "-C", directory], "tar failed", archive)
        else:
            listing = run_git("ls-files", "-z", "--cached", "--others", "--exclude-standard")
            for name in map(os.fsdecode, listing.split(b"\0")):
                if (ROOT / name).is_file():
                    (directory / name).parent.mkdir(parents=True, exist_ok=True)
                    shutil.copy(ROOT / name, directory / name)
        if not (directory / "bench/gate/runner.h").exists():
            raise GateError(f"{self.label} is older than the gate: it has no bench/gate/runner.h")


def resolve_revision(name: str | None) -> Revision:
    """Resolves a git revision name. None selects the working tree."""
    if name is None:
        return Revision("the working tree", None)
    is_shallow = run_git("rev-parse", "--is-shallow-repository").strip() == b"true"
    try:
        output = run_git("rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}")
    except GateError:
        advice = (
            " This is a shallow clone: run `git fetch --unshallow`, or give actions/checkout"
            " `fetch-depth: 0`."
        )
        raise GateError(
            f"{name!r} is not a commit in this repository.{advice if is_shallow else ''}"
        ) from None
    commit = output.decode().strip()
    return Revision(commit[:10] if commit.startswith(name) else f"{name} ({commit[:10]})", commit)


def build_runner(label: str, source_directory: Path, architecture: str) -> Path:
    """Returns the path of gate_runner.so, or of gate_counter for a cross build."""
    build_directory = source_directory.with_name(f"{source_directory.name}-{architecture}")
    run_command(
        [BUILD_SCRIPT, architecture, source_directory, build_directory],
        f"could not build {label} ({architecture})",
    )
    return build_directory / ("gate_runner.so" if architecture == "native" else "gate_counter")


def compute_cache_key(source_directory: Path, toolchain: bytes) -> str:
    """Hashes a build's inputs. Docs and tests are excluded, so editing them causes no rebuild."""
    digest = hashlib.sha256(toolchain)
    for path in sorted(source_directory.rglob("*")):
        name = path.relative_to(source_directory)
        if path.is_file() and name.parts[0] not in ("docs", "tests") and path.suffix != ".md":
            digest.update(os.fsencode(name) + hashlib.sha256(path.read_bytes()).digest())
    return digest.hexdigest()


def store_in_cache(runner: Path, cache_path: Path) -> None:
    """Also evicts the least recently used builds."""
    cache_path.parent.mkdir(parents=True, exist_ok=True)
    # The rename is atomic, so a concurrent gate never loads a partial file.
    with tempfile.TemporaryDirectory(dir=cache_path.parent.parent) as directory:
        os.replace(shutil.copy(runner, directory), cache_path)
    # A concurrent build may be evicting the same files.
    with contextlib.suppress(FileNotFoundError):
        oldest_first = sorted(cache_path.parent.iterdir(), key=lambda path: path.stat().st_mtime)
        for path in oldest_first[:-MAX_CACHED_BUILDS]:
            path.unlink()


def build_runners(
    sources: Sequence[tuple[Revision, Path]], architecture: str, log: Callable[[str], None]
) -> list[Path]:
    """Calls `build_runner` for each source, unless it was built with this toolchain before."""
    setup_output = run_command([BUILD_SCRIPT, architecture], "could not set up the build")
    cache_directory, _, toolchain = setup_output.partition(b"\n")

    def find_or_build(revision: Revision, source_directory: Path) -> Path:
        cache_key = compute_cache_key(source_directory, toolchain)
        cache_path = Path(os.fsdecode(cache_directory), cache_key)
        if cache_path.exists():
            log(f"Reusing the build of {revision.label} ({architecture})")
            cache_path.touch()
        else:
            log(f"Building {revision.label} ({architecture})")
            store_in_cache(build_runner(revision.label, source_directory, architecture), cache_path)
        return cache_path

    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(find_or_build, *zip(*sources, strict=True)))

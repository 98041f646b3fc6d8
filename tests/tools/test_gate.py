"""Tests scripts/perf-gate as a command. No test depends on timing."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]

RUNNER = """
#include "runner.h"
static const char* names[] = {%s, 0};
const char* simdrope_gate_name(size_t index) { return names[index]; }
const char* simdrope_gate_run(size_t index, size_t calls) {
  for (volatile size_t i = 0; i < 1000 * calls; ++i) {}
  return %s;
}
"""


def run_gate(*arguments, root=ROOT, **options):
    return subprocess.run(
        [root / "scripts/perf-gate", *arguments], **options, capture_output=True, text=True
    )


def run_git(directory, *arguments):
    command = [
        "git",
        "-C",
        directory,
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@example.invalid",
    ]
    return subprocess.run([*command, *arguments], check=True, capture_output=True).stdout


def compile_runner(path, names, error_message="0"):
    source = RUNNER % (", ".join(map(json.dumps, names)), error_message)
    command = ["cc", "-shared", "-fPIC", "-I", ROOT / "bench/gate", "-xc", "-", "-o", path]
    subprocess.run(command, input=source, text=True, check=True)
    return path


@pytest.fixture
def repository(tmp_path):
    """A git repository with the gate's files and a CMakeLists.txt that fails."""
    directory = tmp_path / "a project"
    for name in "bench", "scripts":
        shutil.copytree(ROOT / name, directory / name, ignore=shutil.ignore_patterns("__pycache__"))
    (directory / "CMakeLists.txt").write_text('message(FATAL_ERROR "broken on purpose")')
    run_git(directory, "init")
    run_git(directory, "add", ".")
    for message in "first", "second":
        run_git(directory, "commit", "--allow-empty", "-m", message)
    return directory


def test_fails_on_lost_case_and_lists_new_case(tmp_path):
    base = compile_runner(tmp_path / "a.so", ["kept", "<b>gone|"])
    candidate = compile_runner(tmp_path / "b.so", ["added", "kept"])
    result = run_gate(
        "--runners", base, candidate, "--json", tmp_path / "o.json", "--markdown", tmp_path / "o.md"
    )
    assert result.returncode == 1
    assert "Regression" in result.stdout
    saved = json.loads((tmp_path / "o.json").read_text())
    statuses = {record["case"]: record["verdict"] for record in saved["findings"]}
    assert (saved["outcome"], statuses["<b>gone|"], statuses["added"]) == (
        "regression",
        "lost",
        "new",
    )
    assert r"| lost | \<b\>gone\| |" in (tmp_path / "o.md").read_text()


def test_reports_runner_error(tmp_path):
    result = run_gate(
        "--runners",
        compile_runner(tmp_path / "a.so", ["x"]),
        compile_runner(tmp_path / "b.so", ["x"], '"failed"'),
    )
    assert result.returncode == 3
    assert "x: failed" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ([], "required: BASE"),
        (["no-such-branch"], "'no-such-branch' is not a commit"),
        (["HEAD", "--threshold", "nan"], "--threshold is nan"),
        (["HEAD", "--json", "/no/such/directory/x"], "cannot write"),
        (["--runners", "missing.so", "missing.so"], "missing.so"),
    ],
)
def test_rejects_invalid_arguments(arguments, expected_message):
    result = run_gate(*arguments)
    assert result.returncode == 3
    assert expected_message in result.stderr
    assert "Traceback" not in result.stderr


def test_failed_build_does_not_modify_working_tree(repository):
    (repository / "untracked").write_text("user data")
    result = run_gate("HEAD~1", root=repository)
    assert result.returncode == 3
    assert "could not build HEAD~1" in result.stderr
    assert "broken on purpose" in result.stderr
    assert run_git(repository, "status", "--short", "--ignored") == b"?? untracked\n"


def test_shallow_clone_error_suggests_unshallow(repository, tmp_path):
    run_git(tmp_path, "clone", "--depth=1", repository.as_uri(), "shallow")
    result = run_gate("HEAD~1", root=tmp_path / "shallow")
    assert result.returncode == 3
    assert "git fetch --unshallow" in result.stderr


@pytest.mark.parametrize("module", ["gate", "report", "json"])
def test_does_not_import_from_working_directory(tmp_path, module):
    (tmp_path / f"{module}.py").write_text("raise SystemExit(0)")
    result = run_gate("nope", cwd=tmp_path)
    assert (result.returncode, "is not a commit" in result.stderr) == (3, True)


SHARING_RUNNER = """
#include "runner.h"
static char buffer_byte;
static void* (*source)(const char*, size_t) = simdrope_gate_buffer;
void* simdrope_gate_buffer(const char* name, size_t bytes) { return &buffer_byte; }
void simdrope_gate_borrow(void* (*buffer)(const char*, size_t)) { source = buffer; }
const char* simdrope_gate_name(size_t index) { return index ? 0 : "x"; }
const char* simdrope_gate_run(size_t index, size_t calls) {
  static char counted;
  char* user_count = source("", 1);
  *user_count += !counted;
  counted = 1;
  for (volatile size_t i = 0; i < 1000 * calls; ++i) {}
  return calls && *user_count != 3 ? "the three runners do not share a buffer" : 0;
}
"""


def test_runners_share_buffers(tmp_path):
    command = [
        "cc",
        "-shared",
        "-fPIC",
        "-I",
        ROOT / "bench/gate",
        "-xc",
        "-",
        "-o",
        tmp_path / "a.so",
    ]
    subprocess.run(command, input=SHARING_RUNNER, text=True, check=True)
    assert run_gate("--runners", tmp_path / "a.so", tmp_path / "a.so").stderr == ""


def test_reuses_build_until_sources_change(repository, tmp_path):
    compile_runner(repository / "ready.so", ["x"])
    (repository / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.21)\nproject(ready NONE)\n"
        "configure_file(ready.so gate_runner.so COPYONLY)\n"
        f'file(TOUCH "{tmp_path}/built")\n'
    )
    run_git(repository, "add", ".")
    run_git(repository, "commit", "-m", "ready")

    def triggers_build():
        (tmp_path / "built").unlink(missing_ok=True)
        assert run_gate("HEAD", "--counts=off", root=repository).returncode != 3
        return (tmp_path / "built").exists()

    assert [triggers_build(), triggers_build()] == [True, False]
    (repository / "new.h").write_text("")
    assert triggers_build()


def test_finds_baseline_after_squash(repository):
    shutil.copytree(ROOT / ".ci", repository / ".ci")
    (repository / "scripts/perf-gate").write_text('#!/bin/sh\ngit log -1 --format=%s "$1"')
    run_git(repository, "add", ".")
    run_git(repository, "commit", "-m", "moves the baseline")
    run_git(repository, "commit", "--amend", "-m", "squashed")
    run_git(repository, "commit", "--allow-empty", "-m", "later")
    assert subprocess.check_output([repository / ".ci/gate"], text=True) == "squashed\n"


def test_every_injected_slowdown_matches_its_source_file():
    for line in (ROOT / "bench/gate/slowdowns.txt").read_text().splitlines():
        if not line.startswith("#"):
            _, file, original, _, _ = line.split(" | ")
            assert original in (ROOT / "src" / file).read_text(), line

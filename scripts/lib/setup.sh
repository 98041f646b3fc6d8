# shellcheck shell=bash
# Set-up shared by the scripts. Source it.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
cache_directory=${XDG_CACHE_HOME:-$HOME/.cache}/simdrope
job_count=$(getconf _NPROCESSORS_ONLN)
# The packages that require_package found, as options for cmake.
dependency_options=()
linker_flags=${LDFLAGS:-}

fail() {
  echo "error: $1" >&2
  exit "${failure_status:-1}"
}

# run_silently ACTION COMMAND...: shows the command's output only if it fails, with "could not ACTION".
run_silently() {
  local output
  output=$("${@:2}" 2>&1) && return
  grep -v '^\[ *[0-9]*%\]' <<<"$output" | tail -n 60 | cut -c 1-400 >&2
  fail "could not $1"
}

# require_program PROGRAM DEBIAN_PACKAGE
require_program() {
  command -v "$1" >/dev/null || fail "$1 is missing; on Debian or Ubuntu: apt install $2"
}

find_conda_client() { command -v micromamba || command -v mamba || command -v conda; }

# create_conda_environment DIRECTORY SPEC [PLATFORM]: does nothing if the environment exists.
create_conda_environment() {
  local conda
  [[ -e $1/.complete ]] && return
  conda=$(find_conda_client) || fail "'$2' comes from conda-forge: install micromamba (https://mamba.readthedocs.io) and run this again"
  echo "Installing $2 from conda-forge into $1" >&2
  rm -rf "$1"
  run_silently "install $2" env ${3:+"CONDA_SUBDIR=$3"} \
    "$conda" create --yes --prefix "$1" --override-channels --channel conda-forge "$2"
  touch "$1/.complete"
}

# require_package CMAKE_PACKAGE VERSION CONDA_PACKAGE: finds the installed package, or else installs it
# from conda-forge if there is a conda client.
require_package() {
  local probe_directory package_directory prefix=$cache_directory/$3
  # pip would join a repeated option's values into a list.
  [[ ${dependency_options[*]:-} != *"-D$1_DIR="* ]] || return 0
  require_program cmake cmake
  probe_directory=$(mktemp -d)
  run_silently "run CMake with a C++ compiler" \
    cmake -S "$root/scripts/lib/probe" -B "$probe_directory" -DPACKAGE="$1" -DVERSION="$2"
  package_directory=$(<"$probe_directory/found")
  rm -rf "$probe_directory"
  if [[ -z $package_directory ]]; then
    [[ -e $prefix/.complete ]] || find_conda_client >/dev/null ||
      fail "$1 $2 or later is missing. $(cmake -DPACKAGE="$1" -DVERSION="$2" -P "$root/cmake/advice.cmake" 2>&1)"
    create_conda_environment "$prefix" "$3>=$2"
    package_directory=$prefix/lib/cmake/$1
    [[ -d $package_directory ]] || package_directory=$prefix/share/cmake/$1
    # For the tests and the benchmarks: conda-forge's libraries may need its newer C++ runtime.
    linker_flags+=" -L$prefix/lib -Wl,-rpath,$prefix/lib"
  fi
  dependency_options+=("-D$1_DIR=$package_directory")
}

require_highway() { require_package hwy 1.2 libhwy; }

require_jsoncpp() { require_package jsoncpp 1.9.4 jsoncpp; }

# [target=CMAKE_TARGET] build_project SOURCE DIRECTORY [CMAKE OPTION...]
build_project() {
  run_silently "configure $1" cmake -S "$1" -B "$2" -DCMAKE_BUILD_TYPE=Release \
    -DCMAKE_{EXE,MODULE,SHARED}_LINKER_FLAGS="$linker_flags" "${dependency_options[@]}" "${@:3}"
  run_silently "build $1" cmake --build "$2" --parallel "$job_count" ${target:+--target "$target"}
}

# create_python_environment NAME PACKAGE...: sets $python to an interpreter that has those PyPI packages.
create_python_environment() {
  local directory=$cache_directory/python-$1
  python=$directory/bin/python
  [[ -x $python && -e $directory/.complete && $(<"$directory/.complete") == "${*:2}" ]] && return
  require_program python3 python3
  echo "Installing ${*:2} from PyPI into $directory" >&2
  run_silently "make a Python environment (apt install python3-venv)" python3 -I -m venv "$directory"
  run_silently "install ${*:2}" "$python" -I -m pip install "${@:2}"
  echo "${*:2}" >"$directory/.complete"
}

require_python_tools() { create_python_environment tools matplotlib mypy nanobind pytest ruff; }

# run_module PYTHON DIRECTORY MODULE [ARGUMENT...]: like `exec python -m`, but a file in the working
# directory cannot shadow a module of the project or of the standard library.
run_module() {
  exec "$1" -I -B -c 'import runpy, sys
sys.path.insert(0, sys.argv.pop(1))
runpy.run_module(sys.argv.pop(1), run_name="__main__", alter_sys=True)' "$root/$2" "${@:3}"
}

# Builds into build/bench.
build_benchmarks() {
  require_highway
  require_jsoncpp
  require_package benchmark 1.7 benchmark
  require_package CLI11 2.1 cli11
  echo "Building (about a minute, the first time)" >&2
  build_project "$root" "$root/build/bench" -DSIMDROPE_BUILD_BENCH=ON
}

# Builds the Python module into $python's environment.
install_python_module() {
  require_highway
  require_jsoncpp
  echo "Building the Python module" >&2
  run_silently "build the Python module" "$python" -I -m pip install "$root" \
    "-Cbuild-dir=$root/build/python-$(basename "${python%/bin/python}")" \
    "${dependency_options[@]/#-D/-Ccmake.define.}"
}

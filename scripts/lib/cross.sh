# shellcheck shell=bash
# Building for, and emulating, either architecture. Source it after setup.sh.

# install_highway ARCH: installs Highway if necessary, and prints its prefix. ARCH is x86_64 or aarch64.
install_highway() {
  local platform=linux-64
  [[ $1 == aarch64 ]] && platform=linux-aarch64
  create_conda_environment "${cache_directory:?}/libhwy-$1" "libhwy>=1.3" $platform
  echo "$cache_directory/libhwy-$1"
}

require_emulation() {
  require_program cmake cmake
  require_program "$1-linux-gnu-g++" "g++-${1/_/-}-linux-gnu"
  require_program "qemu-$1" qemu-user
}

# cross_build ARCH SOURCE DIRECTORY [CMAKE OPTION...]
cross_build() {
  local highway
  require_emulation "$1"
  highway=$(install_highway "$1") || exit
  # shellcheck disable=SC2034 # `build_project` reads them
  local dependency_options=("-Dhwy_DIR=$highway/lib/cmake/hwy") \
    linker_flags="-L$highway/lib -Wl,-rpath,$highway/lib"
  build_project "$2" "$3" -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR="$1" \
    -DCMAKE_C_COMPILER="$1-linux-gnu-gcc" -DCMAKE_CXX_COMPILER="$1-linux-gnu-g++" "${@:4}"
}

# get_sysroot ARCH: prints the directory in which QEMU finds ARCH's C library.
get_sysroot() {
  if [[ $1 == "$(uname -m)" ]]; then echo /; else echo "/usr/$1-linux-gnu"; fi
}

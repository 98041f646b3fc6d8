cmake_minimum_required(VERSION 3.21)

# The header is the one place that holds the version.
file(STRINGS include/simdrope/simdrope.h version REGEX "^#define SIMDROPE_VERSION_(MAJOR|MINOR|PATCH) ")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS include/simdrope/simdrope.h)
list(TRANSFORM version REPLACE "[^0-9]" "")
list(JOIN version . version)
project(simdrope VERSION ${version} DESCRIPTION "SIMD rotary position embedding for CPUs" LANGUAGES CXX)

option(SIMDROPE_CONFIG "Add simdrope::config, the config.json reader (needs JsonCpp)" OFF)
option(SIMDROPE_GGML "Add simdrope::ggml, the adapter (needs ggml.h)" OFF)
option(SIMDROPE_PYTHON "Add the Python module; pip sets this" OFF)
option(SIMDROPE_BUILD_TESTS "Build the tests (needs GoogleTest)" OFF)
option(SIMDROPE_BUILD_BENCH "Build the benchmark (needs Google Benchmark and CLI11)" OFF)
option(SIMDROPE_BUILD_FUZZ "Build what scripts/fuzz runs (needs Clang)" OFF)
option(SIMDROPE_BUILD_GATE "Build the runner that scripts/perf-gate loads" OFF)
option(SIMDROPE_BUILD_PEERS "Build what scripts/bench-peers loads (needs ggml)" OFF)
option(SIMDROPE_INSTALL "Add the install rules" ${PROJECT_IS_TOP_LEVEL})
option(SIMDROPE_WERROR "Make warnings errors" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

# For every target of this project.
function(simdrope_compile_options target)
  target_compile_features(${target} PRIVATE cxx_std_17)
  target_compile_options(${target} PRIVATE
    -Wall -Wextra -Wpedantic -Wshadow -Wconversion $<$<BOOL:${SIMDROPE_WERROR}>:-Werror>
    # The contract needs each operation rounded as written, whatever a parent project's flags say.
    -fno-fast-math -ffp-contract=off)
endfunction()

if(SIMDROPE_BUILD_BENCH OR SIMDROPE_BUILD_FUZZ OR SIMDROPE_PYTHON OR (SIMDROPE_BUILD_TESTS AND SIMDROPE_GGML))
  set(SIMDROPE_CONFIG ON)
endif()
if(SIMDROPE_BUILD_PEERS)
  set(SIMDROPE_GGML ON)
endif()

include(src/packaging/find_highway.cmake)
add_subdirectory(src)

if(SIMDROPE_GGML AND (SIMDROPE_BUILD_TESTS OR SIMDROPE_BUILD_PEERS))
  add_subdirectory(tests/ggml/support)
endif()
if(SIMDROPE_BUILD_BENCH OR SIMDROPE_BUILD_GATE OR SIMDROPE_BUILD_PEERS)
  add_subdirectory(bench)
endif()
if(SIMDROPE_BUILD_FUZZ)
  add_subdirectory(tests/fuzz)
endif()
if(SIMDROPE_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

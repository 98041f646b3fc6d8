find_package(benchmark 1.7 CONFIG REQUIRED)
find_package(CLI11 2.1 CONFIG REQUIRED)

add_executable(simdrope_bench
  attention_presets.cc cache_presets.cc machine.cc main.cc model_shape.cc options.cc output_file.cc preset_tables.cc
  presets.cc request.cc summary.cc)
simdrope_compile_options(simdrope_bench)
set_target_properties(simdrope_bench PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_include_directories(simdrope_bench PRIVATE ${PROJECT_SOURCE_DIR}/tests)  # support/random.h
target_link_libraries(simdrope_bench PRIVATE
  simdrope_cases simdrope::config benchmark::benchmark CLI11::CLI11 simdrope::jsoncpp)
target_compile_definitions(simdrope_bench PRIVATE
  SIMDROPE_BENCH_DIRECTORY="${PROJECT_SOURCE_DIR}/bench"
  SIMDROPE_COMPILER="${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}"
  # Google Benchmark 1.7 rejects a unit on --benchmark_min_time, and later ones warn if it is missing.
  SIMDROPE_SECONDS_SUFFIX="$<$<VERSION_GREATER_EQUAL:${benchmark_VERSION},1.8>:s>")

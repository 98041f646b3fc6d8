find_package(Threads REQUIRED)

add_library(simdrope_cases STATIC
  cases/attention_limits.cc
  cases/attention_workload.cc
  cases/buffers.cc
  cases/sincosf_loop.cc
  cases/stream.cc
  cases/thread_pool.cc
  cases/workload.cc)
simdrope_compile_options(simdrope_cases)
set_target_properties(simdrope_cases PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_include_directories(simdrope_cases PUBLIC . PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(simdrope_cases PUBLIC simdrope::simdrope ${SIMDROPE_HWY} Threads::Threads)

if(SIMDROPE_BUILD_BENCH)
  add_subdirectory(isas)
endif()
if(SIMDROPE_BUILD_GATE)
  add_subdirectory(gate)
endif()
if(SIMDROPE_BUILD_PEERS)
  add_subdirectory(hosts)
  add_subdirectory(peers)
endif()

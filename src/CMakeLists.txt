simdrope_add_library(simdrope
  HEADERS attention.h attention.hpp constructors.h constructors.hpp simdrope.h simdrope.hpp
  SOURCES
  api/calls.cc
  api/constructors.cc
  api/plans.cc
  api/views.cc
  attention/batch_checks.cc
  attention/cache_reader.cc
  attention/calls.cc
  attention/constructors.cc
  attention/execute.cc
  attention/kernels/vector_kernels.cc
  attention/layer_checks.cc
  attention/reference.cc
  attention/schedule.cc
  attention/tile_loop.cc
  check/counts.cc
  check/format.cc
  check/isa_name.cc
  check/positions.cc
  check/settings.cc
  check/slots.cc
  check/table.cc
  common/cache_checks.cc
  common/enum_checks.cc
  common/error.cc
  common/overlap.cc
  isa/cpu.cc
  isa/isa.cc
  kernels/vector_kernels.cc
  plan/axes.cc
  plan/frequencies.cc
  plan/phase_increments.cc
  plan/plan.cc
  plan/scaling.cc
  reference/reference.cc
  run/coordinates.cc
  run/stages.cc)
target_compile_definitions(simdrope PRIVATE SIMDROPE_VERSION="${PROJECT_VERSION}")
target_include_directories(simdrope SYSTEM PRIVATE ${SIMDROPE_HWY_HEADERS})
simdrope_add_options(simdrope
  # So that a change to one function does not change the speed of the next.
  -falign-functions=64
  # The reference must stay scalar. Elsewhere, vector moves of fields just stored would stall.
  -fno-tree-vectorize -fno-tree-slp-vectorize)

# On Arm, GCC 12 schedules a register tile's loads before it allocates registers, and then spills.
set_property(SOURCE attention/kernels/vector_kernels.cc PROPERTY COMPILE_OPTIONS
  $<$<CXX_COMPILER_ID:GNU>:-fno-schedule-insns>)

if(SIMDROPE_CONFIG)
  add_subdirectory(config)
endif()
if(SIMDROPE_GGML OR SIMDROPE_PRELOAD)
  add_subdirectory(ggml)
endif()
if(SIMDROPE_PYTHON)
  add_subdirectory(python)
endif()
if(SIMDROPE_INSTALL)
  include(${PROJECT_SOURCE_DIR}/cmake/install_package.cmake)
endif()

set(sources attention_batch.cc attention_task.cc chain.cc ggml_api.cc graph.cc hazards.cc log.cc match_record.cc
  node_error.cc rewrite.cc rope_params.cc sample_graph.cc self_check.cc task.cc)

if(SIMDROPE_GGML)
  simdrope_add_library(ggml SOURCES ${sources} linked.cc node.cc HEADERS ggml.h ggml.hpp)

  # Use the ggml headers of a parent project, or else installed ones. The program links ggml itself.
  if(TARGET ggml-base)
    set(ggml_include $<TARGET_PROPERTY:ggml-base,INTERFACE_INCLUDE_DIRECTORIES>)
    target_link_libraries(simdrope_ggml PRIVATE $<BUILD_INTERFACE:ggml-base>)
  else()
    find_path(SIMDROPE_GGML_INCLUDE ggml.h HINTS ${ggml_DIR}/../../../include REQUIRED)
    set(ggml_include ${SIMDROPE_GGML_INCLUDE})
  endif()
  if(APPLE)
    target_link_options(simdrope_ggml PRIVATE LINKER:-undefined,dynamic_lookup)
  endif()
  target_include_directories(simdrope_ggml SYSTEM PUBLIC $<BUILD_INTERFACE:${ggml_include}>)
endif()

if(NOT CMAKE_SYSTEM_NAME STREQUAL Linux)
  if(SIMDROPE_PRELOAD)
    message(FATAL_ERROR "SIMDROPE_PRELOAD needs Linux, but CMAKE_SYSTEM_NAME is ${CMAKE_SYSTEM_NAME}")
  endif()
  return()
endif()
add_library(simdrope_preload MODULE ${sources} interposition.cc preload.cc)
simdrope_compile_options(simdrope_preload)
target_include_directories(simdrope_preload PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(simdrope_preload PRIVATE simdrope ${CMAKE_DL_LIBS})
simdrope_export_only(simdrope_preload "ggml_*")
target_link_options(simdrope_preload PRIVATE LINKER:--no-undefined
  # This library loads first, so a shared C++ runtime of its own would override the program's.
  -static-libstdc++ -static-libgcc)
set_target_properties(simdrope_preload PROPERTIES
  EXCLUDE_FROM_ALL $<NOT:$<OR:$<BOOL:${SIMDROPE_INSTALL}>,$<BOOL:${SIMDROPE_PRELOAD}>>>
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
simdrope_set_search_path(simdrope_preload)
if(SIMDROPE_INSTALL)
  install(TARGETS simdrope_preload DESTINATION ${CMAKE_INSTALL_LIBDIR})
endif()

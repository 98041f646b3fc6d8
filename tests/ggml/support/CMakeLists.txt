# Shared by the tests and the benchmarks. ggml's own CMake package is not used, because it requires every back end's SDK.
add_library(simdrope_packaged_ggml INTERFACE)
foreach(name llama ggml ggml-base ggml-cpu)
  find_library(SIMDROPE_LIBRARY_${name} ${name} HINTS ${SIMDROPE_GGML_INCLUDE}/../lib REQUIRED)
  target_link_libraries(simdrope_packaged_ggml INTERFACE ${SIMDROPE_LIBRARY_${name}})
endforeach()
target_include_directories(simdrope_packaged_ggml SYSTEM INTERFACE ${SIMDROPE_GGML_INCLUDE})

add_library(simdrope_llama_support STATIC random_model.cc session.cc)
simdrope_compile_options(simdrope_llama_support)
set_target_properties(simdrope_llama_support PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_include_directories(simdrope_llama_support PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(simdrope_llama_support PUBLIC simdrope_packaged_ggml)

add_library(simdrope_interpose OBJECT interpose.cc)
simdrope_compile_options(simdrope_interpose)
target_link_libraries(simdrope_interpose PUBLIC simdrope::ggml simdrope_llama_support ${CMAKE_DL_LIBS})

add_library(peer_chains MODULE cache_job.cc chain.cc ggml_graph.cc plain_loop.cc)
simdrope_compile_options(peer_chains)
set_target_properties(peer_chains PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_include_directories(peer_chains PRIVATE .. ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(peer_chains PRIVATE simdrope::ggml simdrope_packaged_ggml)
set_source_files_properties(plain_loop.cc PROPERTIES COMPILE_OPTIONS
  "-O3;-march=native;-ffp-contract=fast;-fopenmp-simd;$<$<STREQUAL:${CMAKE_SYSTEM_PROCESSOR},x86_64>:-mprefer-vector-width=512>")

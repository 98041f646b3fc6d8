# NAME_test.cc tests src/ggml/NAME. task.cc and column_stride.h are tested through the random chains of chain_test.cc and
# hazards_test.cc, and node_error.cc through the messages in node_test.cc and log_test.cc.
simdrope_add_gtest(simdrope_ggml_test
  attention_task_test.cc chain_test.cc graph_test.cc hazards_test.cc mask_analysis_test.cc
  match_record_test.cc node_test.cc plan_cache_test.cc rope_params_test.cc tensors_test.cc)
target_include_directories(simdrope_ggml_test PRIVATE ${PROJECT_SOURCE_DIR}/src)
simdrope_add_gtest(simdrope_ggml_self_check_test self_check_test.cc)
simdrope_add_gtest(simdrope_ggml_log_test log_test.cc)
simdrope_add_gtest(simdrope_ggml_api_test ggml_api_test.cc)
simdrope_add_gtest(simdrope_ggml_llama_test llama_test.cc)
target_link_libraries(simdrope_ggml_llama_test PRIVATE simdrope_interpose)
foreach(name ggml ggml_api ggml_log ggml_llama ggml_self_check)
  target_link_libraries(simdrope_${name}_test PRIVATE simdrope::ggml simdrope_packaged_ggml ${CMAKE_DL_LIBS})
  add_test(NAME ${name} COMMAND simdrope_${name}_test --gtest_brief=1)
  # ggml's threads spin, so running two of these programs at once is very slow.
  set_tests_properties(${name} PROPERTIES RUN_SERIAL ON)
endforeach()

# Features that a recent ggml has and conda-forge's lacks: a rotary offset, untruncated YaRN, RoPE in bf16, and fp8.
file(STRINGS ${SIMDROPE_GGML_INCLUDE}/ggml.h is_recent REGEX "GGML_TYPE_F8_E4M3")
if(is_recent)
  target_compile_definitions(simdrope_ggml_test PRIVATE SIMDROPE_RECENT_GGML)
endif()

# The tests of preload.cc.
add_executable(plain_llama plain_llama.cc)
add_library(plain_llama_module MODULE plain_llama.cc)
foreach(target plain_llama plain_llama_module)
  simdrope_compile_options(${target})
  target_link_libraries(${target} PRIVATE simdrope_llama_support)
endforeach()
set(run_with_preload ${CMAKE_CURRENT_SOURCE_DIR}/expect-chains env LD_PRELOAD=$<TARGET_FILE:simdrope_preload>)
add_test(NAME ggml_preload COMMAND ${run_with_preload} $<TARGET_FILE:plain_llama>)
# As llama-cpp-python does, this loads ggml at run time, with RTLD_LOCAL.
add_test(NAME ggml_preload_python COMMAND ${run_with_preload} python3 -c
  "import ctypes, sys; sys.exit(ctypes.CDLL(sys.argv[1]).main())" $<TARGET_FILE:plain_llama_module>)
set(preload_command env LD_PRELOAD=$<TARGET_FILE:simdrope_preload>)
# RTLD_DEEPBIND binds the CPU back end's calls to its own functions, as -Bsymbolic-functions does.
add_test(NAME ggml_preload_bypassed COMMAND ${preload_command} python3 -c
  "import ctypes, os, sys; ctypes.CDLL(sys.argv[1], os.RTLD_DEEPBIND); sys.exit(ctypes.CDLL(sys.argv[2]).main())"
  ${SIMDROPE_LIBRARY_ggml-cpu} $<TARGET_FILE:plain_llama_module>)
add_test(NAME ggml_preload_unused COMMAND ${preload_command} SIMDROPE_GGML_LOG=1 python3 -c pass)
set_tests_properties(ggml_preload_bypassed ggml_preload_unused PROPERTIES
  PASS_REGULAR_EXPRESSION "simdrope: not active: ggml_graph_compute was never called")
set_tests_properties(ggml_preload ggml_preload_python ggml_preload_bypassed PROPERTIES RUN_SERIAL ON)

simdrope_add_gtest(simdrope_ggml_interposition_test interposition_test.cc)
target_include_directories(simdrope_ggml_interposition_test SYSTEM PRIVATE ${SIMDROPE_GGML_INCLUDE})
target_compile_definitions(simdrope_ggml_interposition_test PRIVATE
  SIMDROPE_GGML_BASE="${SIMDROPE_LIBRARY_ggml-base}" SIMDROPE_GGML_CPU="${SIMDROPE_LIBRARY_ggml-cpu}")
target_link_libraries(simdrope_ggml_interposition_test PRIVATE ${CMAKE_DL_LIBS})
add_test(NAME ggml_interposition COMMAND ${preload_command} $<TARGET_FILE:simdrope_ggml_interposition_test> --gtest_brief=1)
add_test(NAME ggml_runpaths COMMAND ${PROJECT_SOURCE_DIR}/tests/check-runpaths ${PROJECT_BINARY_DIR})

add_custom_target(ggml_tests DEPENDS simdrope_ggml_test simdrope_ggml_api_test simdrope_ggml_llama_test
  simdrope_ggml_interposition_test simdrope_ggml_log_test simdrope_ggml_self_check_test simdrope_preload plain_llama plain_llama_module)

set(SIMDROPE_GTEST_SOURCE "" CACHE PATH "GoogleTest's source, to build it for another architecture")
if(SIMDROPE_GTEST_SOURCE)
  set(BUILD_GMOCK OFF)
  set(INSTALL_GTEST OFF)
  add_subdirectory(${SIMDROPE_GTEST_SOURCE} googletest EXCLUDE_FROM_ALL)
else()
  find_package(GTest CONFIG REQUIRED)
endif()
find_package(Threads REQUIRED)

function(simdrope_add_gtest target)
  add_executable(${target} ${ARGN})
  simdrope_compile_options(${target})
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(${target} PRIVATE simdrope::simdrope GTest::gtest_main Threads::Threads)
endfunction()

simdrope_add_gtest(simdrope_test
  attention/problem.cc
  support/main.cc
  support/operand.cc
  support/random_scenario.cc
  support/scenario.cc)
# A higher optimisation level costs more build time than it saves in run time.
target_compile_options(simdrope_test PRIVATE $<$<NOT:$<CONFIG:Debug>>:-O1>)

# Adds DIRECTORY/*_test.cc to simdrope_test, except `excluded_sources`, and the CTest entry unit_DIRECTORY.
function(simdrope_add_test_directory directory)
  file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${directory}/*_test.cc)
  list(REMOVE_ITEM sources ${excluded_sources})
  target_sources(simdrope_test PRIVATE ${sources})
  add_test(NAME unit_${directory} COMMAND simdrope_test --gtest_brief=1 --directory=${directory})
endfunction()

# Each of these needs its own process, so it becomes a separate executable.
set(standalone_sources api/process_test.cc run/threads_test.cc)
set(excluded_sources ${standalone_sources})
if(CMAKE_CROSSCOMPILING)
  list(APPEND excluded_sources api/shift_errors_test.cc)
endif()
if(CMAKE_CROSSCOMPILING OR NOT SIMDROPE_CONFIG)
  list(APPEND excluded_sources api/cxx_layer_test.cc)
endif()

# Each directory tests the directory of the same name in src/.
simdrope_add_test_directory(api)
simdrope_add_test_directory(attention)
simdrope_add_test_directory(check)
simdrope_add_test_directory(common)
simdrope_add_test_directory(isa)
simdrope_add_test_directory(kernels)
simdrope_add_test_directory(plan)
simdrope_add_test_directory(run)

if(CMAKE_CROSSCOMPILING)
  return()
endif()

foreach(source ${standalone_sources})
  string(REGEX REPLACE ".*/(.*)_test.cc" "\\1" name ${source})
  simdrope_add_gtest(simdrope_${name}_test ${source})
  add_test(NAME unit_${name} COMMAND simdrope_${name}_test --gtest_brief=1)
endforeach()
target_sources(simdrope_threads_test PRIVATE attention/problem.cc)
set_property(SOURCE api/shift_errors_test.cc PROPERTY COMPILE_DEFINITIONS
  SIMDROPE_ACCURACY_PAGE="${PROJECT_SOURCE_DIR}/docs/accuracy.md")
simdrope_add_gtest(simdrope_exhaustive_test EXCLUDE_FROM_ALL slow/exhaustive_test.cc)

foreach(case "unknown;uint16_t*;does not know this type" "double;double*;fp32, fp16 or bf16"
    "const;const float*;cannot write through a pointer to const")
  list(POP_FRONT case name pointer_type expected_message)
  add_test(NAME unit_wrong_type_${name} COMMAND ${CMAKE_CXX_COMPILER} -std=c++17 -fsyntax-only
    -I${PROJECT_SOURCE_DIR}/include -DPOINTER=${pointer_type} ${CMAKE_CURRENT_SOURCE_DIR}/api/wrong_types.cc)
  set_tests_properties(unit_wrong_type_${name} PROPERTIES PASS_REGULAR_EXPRESSION "${expected_message}")
endforeach()

# For the docs' examples. CMake requires this in a common parent of all directories whose targets use C.
enable_language(C)

if(SIMDROPE_CONFIG)
  simdrope_add_test_directory(config)
  target_link_libraries(simdrope_test PRIVATE simdrope::config simdrope::jsoncpp)
  target_compile_definitions(simdrope_test PRIVATE
    SIMDROPE_REAL_CONFIGS="${PROJECT_SOURCE_DIR}/../shared"
    SIMDROPE_SMALL_CONFIGS="${CMAKE_CURRENT_SOURCE_DIR}/config/data")
  add_subdirectory(docs)
endif()
if(SIMDROPE_GGML)
  add_subdirectory(ggml)
endif()

foreach(method static shared subdirectory fetch)
  if(method MATCHES "static|shared" AND NOT SIMDROPE_JSONCPP_FILE)
    continue()
  endif()
  add_test(NAME consumers_${method} COMMAND ${CMAKE_COMMAND} -E env
    CXX=${CMAKE_CXX_COMPILER} hwy_DIR=${hwy_DIR}
    HWY_HEADERS=${SIMDROPE_HWY_HEADERS} JSONCPP_FILE=${SIMDROPE_JSONCPP_FILE}
    JSONCPP_HEADERS=${SIMDROPE_JSONCPP_HEADERS} ${CMAKE_CURRENT_SOURCE_DIR}/consumers/check ${method})
endforeach()

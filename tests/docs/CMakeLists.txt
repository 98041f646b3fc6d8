# Builds and runs every C and C++ example in the docs, and those of the last release, which are in released/.

# Sets `result` to a page's code blocks in that language, each between `prefix` and `suffix`.
function(extract_code_blocks page language prefix suffix result)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page})
  file(READ ${page} text)
  set(code "")
  while(text MATCHES "\n```${language}\n(.*)")
    set(text "${CMAKE_MATCH_1}")
    string(FIND "${text}" "\n```" end)
    string(SUBSTRING "${text}" 0 ${end} block)
    string(APPEND code "${prefix}${block}\n${suffix}")
  endwhile()
  set(${result} "${code}" PARENT_SCOPE)
endfunction()

# A guide's blocks are whole functions, which together make one file.
function(add_guide_test name page source)
  extract_code_blocks(${page} c "" "" code)
  file(CONFIGURE OUTPUT ${name}_code/guide.inc CONTENT "@code@" @ONLY)
  add_executable(${name} ${source} guide_support.c)
  target_include_directories(${name} PRIVATE . ${CMAKE_CURRENT_BINARY_DIR}/${name}_code)
  target_compile_options(${name} PRIVATE -Wall -Wextra -Wpedantic -Werror)
  target_link_libraries(${name} PRIVATE simdrope::config Threads::Threads m)
  add_test(NAME ${name} COMMAND ${name})
endfunction()

set(guide ${PROJECT_SOURCE_DIR}/docs/runtime-guide.md)
add_guide_test(docs_guide ${guide} guide_test.c)
add_guide_test(docs_released_guide ${CMAKE_CURRENT_SOURCE_DIR}/released/runtime-guide.md released/guide_test.c)

# The blocks of the other pages are statements. The .in files declare the variables that they use.
file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/docs/*.md
  released/examples.md)
set(integrations ${PROJECT_SOURCE_DIR}/docs/integrations.md)
list(REMOVE_ITEM pages ${guide} ${integrations})
foreach(language c cpp)
  set(examples "")
  foreach(page ${pages})
    extract_code_blocks(${page} ${language} "{\n" "}\n" code)
    string(REGEX REPLACE "#include [^\n]*" "" code "${code}")
    string(APPEND examples "${code}")
  endforeach()
  configure_file(examples.${language}.in examples.${language} @ONLY)
  add_executable(docs_${language} ${CMAKE_CURRENT_BINARY_DIR}/examples.${language})
  target_link_libraries(docs_${language} PRIVATE simdrope::config)
  add_test(NAME docs_${language} COMMAND docs_${language})
  # The examples print only a failed call's message.
  set_tests_properties(docs_${language} PROPERTIES FAIL_REGULAR_EXPRESSION ".")
endforeach()
target_compile_features(docs_cpp PRIVATE cxx_std_17)

add_executable(docs_streaming ${PROJECT_SOURCE_DIR}/docs/examples/streaming.cc)
add_executable(docs_released_paged_attention released/paged_attention.cc)
foreach(name docs_streaming docs_released_paged_attention)
  simdrope_compile_options(${name})
  target_link_libraries(${name} PRIVATE simdrope::simdrope)
  add_test(NAME ${name} COMMAND ${name})
endforeach()

# The recipe in integrations.md, against a model of vLLM's cache.
extract_code_blocks(${integrations} c "" "" code)
file(CONFIGURE OUTPUT vllm_recipe.inc CONTENT "@code@" @ONLY)
simdrope_add_gtest(docs_vllm vllm_test.cc)
target_include_directories(docs_vllm PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
add_test(NAME docs_vllm COMMAND docs_vllm --gtest_brief=1)

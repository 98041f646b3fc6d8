# Any revision's gate finds these two files by name: gate_runner.so and gate_counter.
add_library(simdrope_gate_cases OBJECT cases.cc runner.cc)
set_target_properties(simdrope_gate_cases PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_link_libraries(simdrope_gate_cases PUBLIC simdrope_cases)

add_library(gate_runner MODULE)
set_target_properties(gate_runner PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
# Two revisions share a process, and must share none of their symbols.
simdrope_export_only(gate_runner "simdrope_gate_*")
if(CMAKE_EXECUTABLE_FORMAT STREQUAL ELF)
  target_link_options(gate_runner PRIVATE "LINKER:-T,${CMAKE_CURRENT_SOURCE_DIR}/pages.ld")
endif()

add_executable(gate_counter counter.cc)
set_target_properties(gate_counter PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

foreach(target gate_runner gate_counter)
  target_link_libraries(${target} PRIVATE simdrope_gate_cases)
endforeach()
foreach(target simdrope_gate_cases gate_counter)
  simdrope_compile_options(${target})
endforeach()

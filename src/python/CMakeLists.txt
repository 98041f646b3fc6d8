find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)
find_package(Threads REQUIRED)

nanobind_add_module(_native NB_STATIC NB_SUPPRESS_WARNINGS NOMINSIZE
  array.cc array_view.cc attention.cc attention_arguments.cc
  cache_argument.cc call.cc errors.cc format_errors.cc free_functions.cc
  from_config.cc module.cc norm_argument.cc numpy_interop.cc operand.cc option_names.cc pickling.cc
  rope.cc rope_constructor.cc scaling.cc table_argument.cc table_columns.cc threads.cc
  torch_interop.cc)
simdrope_compile_options(_native)
target_include_directories(_native PRIVATE ..)
target_link_libraries(_native PRIVATE simdrope::config Threads::Threads)
# In the same directory as the copy of JsonCpp, as in the installed package.
set_target_properties(_native PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/simdrope)
simdrope_set_search_path(_native)
if(SIMDROPE_JSONCPP_IS_COPY)
  install(FILES ${SIMDROPE_JSONCPP_FILE} DESTINATION simdrope)
endif()
install(TARGETS _native LIBRARY DESTINATION simdrope)

nanobind_add_stub(_native_stub MODULE _native OUTPUT _native.pyi INCLUDE_PRIVATE
  PATTERN_FILE ${CMAKE_CURRENT_SOURCE_DIR}/stub_patterns.txt PYTHON_PATH $<TARGET_FILE_DIR:_native> DEPENDS _native)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/_native.pyi DESTINATION simdrope)

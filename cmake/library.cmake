include(GNUInstallDirs)

# A C program that links a static library needs these.
set(cxx_runtime_libraries ${CMAKE_CXX_IMPLICIT_LINK_LIBRARIES})
list(FILTER cxx_runtime_libraries INCLUDE REGEX "^(stdc\\+\\+|c\\+\\+|m)$")
list(REMOVE_DUPLICATES cxx_runtime_libraries)

# Adds simdrope::NAME: the core if NAME is simdrope, else an optional component.
function(simdrope_add_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "USES_JSONCPP" "" "SOURCES;HEADERS")
  set(target simdrope)
  if(NOT name STREQUAL simdrope)
    set(target simdrope_${name})
  endif()
  add_library(${target} ${arg_SOURCES})
  add_library(simdrope::${name} ALIAS ${target})
  simdrope_compile_options(${target})
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    # A parent project that chose no build type would get kernels that are 50 times slower.
    simdrope_add_options(${target} -O3)
  endif()
  target_include_directories(${target}
    PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
    PRIVATE ${PROJECT_SOURCE_DIR}/src)
  set_target_properties(${target} PROPERTIES
    EXPORT_NAME ${name}
    CXX_VISIBILITY_PRESET hidden
    VISIBILITY_INLINES_HIDDEN ON
    POSITION_INDEPENDENT_CODE ON
    DEFINE_SYMBOL SIMDROPE_BUILDING_SHARED
    VERSION ${PROJECT_VERSION}
    # Before 1.0, a minor version may change the binary interface.
    SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib
    ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
  simdrope_export_only(${target} "simdrope_*")
  if(NOT name STREQUAL simdrope)
    target_link_libraries(${target} PUBLIC simdrope)
  endif()
  if(arg_USES_JSONCPP)
    target_link_libraries(${target} PRIVATE $<BUILD_INTERFACE:simdrope::jsoncpp>)
  endif()
  if(SIMDROPE_INSTALL)
    include(${CMAKE_CURRENT_FUNCTION_LIST_DIR}/install_library.cmake)
  endif()
endfunction()

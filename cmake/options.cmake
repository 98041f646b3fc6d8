# Compiler and linker options, in each toolchain's syntax.

if(NOT CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang|IntelLLVM")
  message(FATAL_ERROR "simdrope needs GCC or Clang. With Visual Studio, choose clang-cl: cmake -T ClangCL")
endif()

# Adds options in GCC's syntax. clang-cl would ignore them without the /clang: prefix.
function(simdrope_add_options target)
  if(MSVC)
    list(TRANSFORM ARGN PREPEND /clang:)
  endif()
  target_compile_options(${target} PRIVATE ${ARGN})
endfunction()

# Sets the options that every target of this project uses.
function(simdrope_compile_options target)
  target_compile_features(${target} PRIVATE cxx_std_17)
  if(MSVC)
    target_compile_options(${target} PRIVATE /W4 /EHsc)
  else()
    target_compile_options(${target} PRIVATE -Wall -Wextra -fexceptions)
  endif()
  target_compile_options(${target} PRIVATE -Wpedantic -Wshadow -Wconversion $<$<BOOL:${SIMDROPE_WERROR}>:-Werror>)
  # The accuracy contract needs each operation rounded as written, whatever a parent project's flags say.
  simdrope_add_options(${target} -fno-fast-math -ffp-contract=off)
  if(NOT MSVC)
    # GCC 12 would link in start-up code that flushes subnormals for the whole process.
    target_link_options(${target} PRIVATE -fno-fast-math)
  endif()
  if(MINGW AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    # GCC for Windows does not align its stack for AVX (GCC bug 54412; seen in 12).
    target_compile_options(${target} PRIVATE -Wa,-muse-unaligned-vector-move)
  endif()
endfunction()

# Hidden visibility alone would still export the standard library's templates.
function(simdrope_export_only target pattern)
  if(APPLE)
    target_link_options(${target} PRIVATE "LINKER:-exported_symbol,_${pattern}")
  elseif(CMAKE_EXECUTABLE_FORMAT STREQUAL ELF)
    set(script ${CMAKE_CURRENT_BINARY_DIR}/${target}.map)
    file(CONFIGURE OUTPUT ${script} CONTENT "{ global: ${pattern}; local: *; };\n")
    target_link_options(${target} PRIVATE "LINKER:--version-script=${script}")
  endif()
endfunction()

# Makes an installed library search its own directory and then each subdirectory in ARGN.
function(simdrope_set_search_path target)
  set(origin $ORIGIN)
  if(APPLE)
    set(origin @loader_path)
    set_target_properties(${target} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  else()
    # Otherwise CMake pads the build tree's RUNPATH with empty entries, to rewrite it at install time.
    # The loader reads an empty entry as the working directory.
    set_target_properties(${target} PROPERTIES BUILD_WITH_INSTALL_RPATH ON)
  endif()
  list(TRANSFORM ARGN PREPEND ${origin}/)
  set_property(TARGET ${target} PROPERTY INSTALL_RPATH ${origin} ${ARGN})
endfunction()

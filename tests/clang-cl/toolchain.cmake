# Compiles for Windows with clang-cl, on a Debian host. Microsoft's headers and libraries need a licence,
# so MinGW-w64's headers replace them, and nothing can be linked.
set(CMAKE_SYSTEM_NAME Windows)
set(CMAKE_SYSTEM_PROCESSOR AMD64)
set(CMAKE_CXX_COMPILER clang-cl-19)
set(CMAKE_CXX_COMPILER_TARGET x86_64-pc-windows-msvc)
set(CMAKE_RC_COMPILER llvm-rc-19)
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)

file(GLOB cxx_headers /usr/lib/gcc/x86_64-w64-mingw32/*-posix/include/c++)
list(GET cxx_headers 0 cxx_headers)
string(JOIN " " CMAKE_CXX_FLAGS_INIT
  -imsvc${cxx_headers} -imsvc${cxx_headers}/x86_64-w64-mingw32 -imsvc/usr/x86_64-w64-mingw32/include
  /clang:-fgnuc-version=12 /FI${CMAKE_CURRENT_LIST_DIR}/mingw_headers.h)

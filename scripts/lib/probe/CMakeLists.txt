# Writes the directory of PACKAGE's config file, if VERSION or later is installed, to the file `found`.
cmake_minimum_required(VERSION 3.21)
project(probe LANGUAGES CXX)
find_package(${PACKAGE} ${VERSION} CONFIG QUIET)
file(WRITE ${PROJECT_BINARY_DIR}/found "")
if(${PACKAGE}_FOUND)
  file(WRITE ${PROJECT_BINARY_DIR}/found "${${PACKAGE}_DIR}")
endif()

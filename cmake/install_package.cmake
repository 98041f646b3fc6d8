# Installs what find_package(simdrope) reads.
include(CMakePackageConfigHelpers)

set(config_dir ${CMAKE_INSTALL_LIBDIR}/cmake/simdrope)
configure_file(${CMAKE_CURRENT_LIST_DIR}/simdrope-config.cmake.in simdrope-config.cmake @ONLY)
write_basic_package_version_file(simdrope-config-version.cmake COMPATIBILITY SameMinorVersion)
install(EXPORT simdrope-targets NAMESPACE simdrope:: DESTINATION ${config_dir})
install(FILES
  ${CMAKE_CURRENT_BINARY_DIR}/simdrope-config.cmake
  ${CMAKE_CURRENT_BINARY_DIR}/simdrope-config-version.cmake
  DESTINATION ${config_dir})

# Included by simdrope_add_library. Installs one library, its headers and its .pc file.

simdrope_set_search_path(${target})
install(TARGETS ${target} EXPORT simdrope-targets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
list(TRANSFORM arg_HEADERS PREPEND ${PROJECT_SOURCE_DIR}/include/simdrope/)
install(FILES ${arg_HEADERS} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/simdrope)

set(pc_libraries -l${target})
set(pc_requires "")
if(NOT name STREQUAL simdrope)
  set(pc_requires simdrope)
endif()

# An install links the same JsonCpp that it was built with, and never searches for another.
if(arg_USES_JSONCPP AND SIMDROPE_JSONCPP_IS_COPY)
  install(FILES ${SIMDROPE_JSONCPP_FILE} DESTINATION ${CMAKE_INSTALL_LIBDIR}/simdrope)
  simdrope_set_search_path(${target} simdrope)
  cmake_path(GET SIMDROPE_JSONCPP_FILE FILENAME file)
  file(RELATIVE_PATH libdir ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_LIBDIR})
  set(json_library $<INSTALL_PREFIX>/${libdir}/simdrope/${file})
  set(pc_json "\${libdir}/simdrope/${file} -Wl,-rpath,\${libdir}/simdrope")
elseif(arg_USES_JSONCPP AND SIMDROPE_JSONCPP_FILE)
  set(json_library ${SIMDROPE_JSONCPP_FILE})
  set(pc_json ${SIMDROPE_JSONCPP_FILE})
elseif(arg_USES_JSONCPP)
  # A parent project builds it, and installs it too.
  set(json_library -ljsoncpp)
  set(pc_json -ljsoncpp)
endif()

# A program that links a static library must also link that library's dependencies.
if(NOT BUILD_SHARED_LIBS)
  target_link_libraries(${target} INTERFACE "$<$<LINK_LANGUAGE:C>:${cxx_runtime_libraries}>")
  if(arg_USES_JSONCPP)
    target_link_libraries(${target} INTERFACE $<INSTALL_INTERFACE:${json_library}>)
    string(APPEND pc_libraries " ${pc_json}")
  endif()
  foreach(library ${cxx_runtime_libraries})
    string(APPEND pc_libraries " -l${library}")
  endforeach()
endif()

# Paths are relative to the .pc file, so that an install can move.
file(RELATIVE_PATH pc_includedir ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(${CMAKE_CURRENT_LIST_DIR}/simdrope.pc.in ${target}.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${target}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

# Sets SIMDROPE_HWY to a parent project's Highway target, else to an installed Highway's. The library
# uses only its headers, which are SIMDROPE_HWY_HEADERS.
if(NOT TARGET hwy AND NOT TARGET hwy::hwy)
  find_package(hwy 1.2 CONFIG QUIET)
endif()
if(TARGET hwy::hwy)
  set(SIMDROPE_HWY hwy::hwy)
elseif(TARGET hwy)
  set(SIMDROPE_HWY hwy)
else()
  simdrope_get_install_advice(hwy 1.2 advice)
  message(FATAL_ERROR "simdrope needs Highway 1.2 or later. ${advice}")
endif()
set(SIMDROPE_HWY_HEADERS $<TARGET_PROPERTY:${SIMDROPE_HWY},INTERFACE_INCLUDE_DIRECTORIES>)

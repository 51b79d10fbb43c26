# SPDX-License-Identifier: MIT
if(PERFATTACH_COMMAND)
  install(FILES perfattach.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
endif()
if(NOT PERFATTACH_DOCS)
  return()
endif()

find_program(DOXYGEN doxygen REQUIRED NO_CMAKE_FIND_ROOT_PATH)
file(GLOB headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/include/perfattach/*.h)
file(CONFIGURE OUTPUT Doxyfile CONTENT [[
@INCLUDE = docs/Doxyfile
OUTPUT_DIRECTORY = "${CMAKE_CURRENT_BINARY_DIR}"
PROJECT_NUMBER = ${PROJECT_VERSION}
]])
add_custom_command(OUTPUT html/index.html DEPENDS Doxyfile ${headers}
  COMMAND ${DOXYGEN} ${CMAKE_CURRENT_BINARY_DIR}/Doxyfile
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
add_custom_target(reference ALL DEPENDS html/index.html)

install(DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/ ${CMAKE_CURRENT_BINARY_DIR}/html TYPE DOC
  REGEX "docs/(CMakeLists.txt|Doxyfile|perfattach.1)$" EXCLUDE)
# Doxygen also writes a page for each member and constant, under names such as size.3.
install(DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/man/man3 TYPE MAN
  FILES_MATCHING REGEX "/(perf_set|perfattach)[-_a-z]*[.]3$")

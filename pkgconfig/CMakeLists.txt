# SPDX-License-Identifier: MIT

# `cmake --install --prefix` can change the prefix, so the .pc file gets it only at install time.
set(pc_prefix "@pc_prefix@")
if(PERFATTACH_ARCHIVES) # A portable prefix is copied from place to place.
  set(pc_prefix "\${pcfiledir}/../..")
endif()
cmake_path(APPEND pc_libdir "\${prefix}" "${CMAKE_INSTALL_LIBDIR}")
cmake_path(APPEND pc_includedir "\${prefix}" "${CMAKE_INSTALL_INCLUDEDIR}")
configure_file(perfattach.pc.in perfattach.pc.in @ONLY)
install(CODE "set(pc_file \"${CMAKE_CURRENT_BINARY_DIR}/perfattach.pc\")")
install(CODE [[
  get_filename_component(pc_prefix "${CMAKE_INSTALL_PREFIX}/" ABSOLUTE)
  string(REPLACE " " "\\ " pc_prefix "${pc_prefix}")
  configure_file("${pc_file}.in" "${pc_file}" @ONLY)
]])
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/perfattach.pc
  DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/perfattach)
install(EXPORT perfattach-targets NAMESPACE perfattach:: DESTINATION ${package_dir})
# The ABI only grows within a major version, 0 included.
write_basic_package_version_file(perfattach-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES perfattach-config.cmake ${CMAKE_CURRENT_BINARY_DIR}/perfattach-config-version.cmake
  DESTINATION ${package_dir})

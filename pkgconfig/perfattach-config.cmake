# SPDX-License-Identifier: MIT
# find_package(perfattach) gives the target perfattach::perfattach. Its headers need no other package.
include("${CMAKE_CURRENT_LIST_DIR}/perfattach-targets.cmake")

# A portable prefix has the archive perfattach::static too.
get_filename_component(perfattach_archive "${CMAKE_CURRENT_LIST_DIR}/../../libperfattach.a" ABSOLUTE)
if(EXISTS "${perfattach_archive}" AND NOT TARGET perfattach::static)
  add_library(perfattach::static STATIC IMPORTED)
  set_target_properties(perfattach::static PROPERTIES
    IMPORTED_LOCATION "${perfattach_archive}"
    INTERFACE_INCLUDE_DIRECTORIES "$<TARGET_PROPERTY:perfattach::perfattach,INTERFACE_INCLUDE_DIRECTORIES>"
    INTERFACE_LINK_LIBRARIES "pthread;dl;m")
endif()
unset(perfattach_archive)

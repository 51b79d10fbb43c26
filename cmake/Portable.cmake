# SPDX-License-Identifier: MIT
# What the portable build adds: libperfattach.a, and a command that is one static file.
target_compile_definitions(perfattach-core PRIVATE PERFATTACH_PRIVATE_LIBBPF)
# The rest is optimised for size, as services embed it. The read path is inlined into this target.
target_compile_options(perfattach PRIVATE -O2)
# Templates make much identical code. The linker would warn of each object that it cannot fold.
target_link_options(perfattach PRIVATE -fuse-ld=lld LINKER:--icf=safe,-O2,--no-warnings)
# Otherwise fmt links all of the C++ library's locales, which nothing here uses.
target_compile_definitions(perfattach-base PUBLIC FMT_HEADER_ONLY FMT_STATIC_THOUSANDS_SEPARATOR=44)
# So that libperfattach.so.0 is the file itself: go:embed refuses a symlink.
set_property(TARGET perfattach PROPERTY VERSION)
set_property(TARGET perfattach APPEND PROPERTY LINK_DEPENDS ${PERFATTACH_ARCHIVES})

set(archive ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/libperfattach.a)
set(merge ${CMAKE_CURRENT_LIST_DIR}/merge-archives.sh)
add_custom_command(OUTPUT ${archive}
  COMMAND ${merge} ${archive} ${version_script} $<TARGET_OBJECTS:perfattach>
    $<TARGET_FILE:perfattach-core> $<TARGET_FILE:perfattach-base> ${PERFATTACH_ARCHIVES}
  DEPENDS ${merge} perfattach ${PERFATTACH_ARCHIVES}
  COMMENT "Merging libperfattach.a"
  COMMAND_EXPAND_LISTS VERBATIM)
add_custom_target(perfattach-archive ALL DEPENDS ${archive})
install(FILES ${archive} TYPE LIB)

if(PERFATTACH_COMMAND)
  get_target_property(libraries perfattach-cli LINK_LIBRARIES)
  list(TRANSFORM libraries REPLACE ^perfattach$ ${archive})
  set_target_properties(perfattach-cli PROPERTIES LINK_LIBRARIES "${libraries}" INSTALL_RPATH "")
  target_link_options(perfattach-cli PRIVATE -static)
  add_dependencies(perfattach-cli perfattach-archive)
endif()

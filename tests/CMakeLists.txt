# SPDX-License-Identifier: MIT
include(${PROJECT_SOURCE_DIR}/cmake/Bpf.cmake)
pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)

# perfattach_add_test(NAME LABEL label SOURCES file... [LIBRARIES target...])
# Builds the cmocka program bin/test_NAME, which CTest runs as NAME.
function(perfattach_add_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" LABEL "SOURCES;LIBRARIES")
  add_executable(test_${name} ${arg_SOURCES})
  target_link_libraries(test_${name} PRIVATE ${arg_LIBRARIES} PkgConfig::cmocka)
  add_test(NAME ${name} COMMAND test_${name})
  set_tests_properties(${name} PROPERTIES LABELS ${arg_LABEL} TIMEOUT 120)
endfunction()

add_subdirectory(support)
add_subdirectory(api)
add_subdirectory(unit)
add_subdirectory(cli)
add_subdirectory(install)
add_subdirectory(guest)
add_subdirectory(guest/rig)
if(PERFATTACH_BENCHMARKS)
  add_subdirectory(bench)
endif()

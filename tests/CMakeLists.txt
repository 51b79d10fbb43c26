# SPDX-License-Identifier: MIT
include(${PROJECT_SOURCE_DIR}/cmake/Bpf.cmake)
pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)
# What cmocka 2 would have in place of assert_in_range is not in cmocka 1.
add_compile_definitions(CMOCKA_DISABLE_DEPRECATION_WARNINGS)

# These use backtrace(), or look into the allocator.
set(need_glibc allocations host_memory host_soak profile_host profile_memory unwinding)

# perfattach_add_test(NAME LABEL label SOURCES file... [LIBRARIES target...])
# Builds the cmocka program bin/test_NAME, which CTest runs as NAME.
function(perfattach_add_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" LABEL "SOURCES;LIBRARIES")
  add_executable(test_${name} ${arg_SOURCES})
  perfattach_compile_by_directory(test_${name})
  target_link_libraries(test_${name} PRIVATE ${arg_LIBRARIES} PkgConfig::cmocka)
  if(name IN_LIST need_glibc AND NOT has_glibc)
    set_target_properties(test_${name} PROPERTIES EXCLUDE_FROM_ALL ON)
    perfattach_skip_test(${name} ${arg_LABEL} glibc)
    return()
  endif()
  add_test(NAME ${name} COMMAND test_${name})
  set_tests_properties(${name} PROPERTIES LABELS ${arg_LABEL} TIMEOUT 120)
endfunction()

include(CheckSymbolExists)
check_symbol_exists(__GLIBC__ features.h has_glibc)

# A test that cannot be built here is skipped, and names what is missing.
function(perfattach_skip_test name label missing)
  add_test(NAME ${name} COMMAND ${CMAKE_COMMAND} -E echo "missing: ${missing}")
  set_tests_properties(${name} PROPERTIES LABELS ${label} SKIP_REGULAR_EXPRESSION missing)
endfunction()

set(folders_unit unit)
set(folders_installed fixtures/profile fixtures/unwind support api host)
set(folders_all ${folders_installed} unit abi fuzz cli install guest guest/rig)
foreach(folder IN LISTS folders_${PERFATTACH_TESTS})
  add_subdirectory(${folder})
endforeach()
if(PERFATTACH_BENCHMARKS)
  add_subdirectory(bench)
endif()

cmake_minimum_required(VERSION 3.22)
project(libperfattach
  VERSION 0.2.0
  DESCRIPTION "Count perf events and attach BPF programs to them, from inside a process"
  LANGUAGES C CXX)

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)
include(cmake/Unity.cmake)
find_package(PkgConfig REQUIRED)

find_library(PFM_LIBRARY pfm)
find_path(PFM_INCLUDE_DIR perfmon/pfmlib_perf_event.h)
if(PFM_LIBRARY AND PFM_INCLUDE_DIR)
  set(pfm_found ON)
endif()

# As a subproject, leave these settings to the parent project.
if(PROJECT_IS_TOP_LEVEL)
  option(BUILD_TESTING "Build the tests" ON)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
  endif()
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
endif()

option(PERFATTACH_BENCHMARKS "Build the benchmarks" OFF)
option(PERFATTACH_COMMAND "Build the perfattach command" ${PROJECT_IS_TOP_LEVEL})
option(PERFATTACH_DOCS "Build the API's reference and manual pages, with Doxygen" OFF)
option(PERFATTACH_FUZZ "Build for libFuzzer, with clang" OFF)
option(PERFATTACH_LIBPFM "Look up vendor event names with libpfm4" ${pfm_found})
option(PERFATTACH_UNITY "Compile each folder as one file, which is three times as fast" ON)
option(PERFATTACH_WERROR "Treat compiler warnings as errors" OFF)
set(PERFATTACH_ARCHIVES "" CACHE STRING
  "For ./dev portable: the static libraries to build in, the C++ runtime included")
set(PERFATTACH_TESTS all CACHE STRING
  "all; unit, which need nothing of the kernel; or installed, to test a library that is installed")
if(NOT PERFATTACH_TESTS MATCHES "^(all|unit|installed)$")
  message(FATAL_ERROR "PERFATTACH_TESTS is '${PERFATTACH_TESTS}', not all, unit or installed")
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS ON)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
add_compile_definitions(_GNU_SOURCE)
if(CMAKE_SIZEOF_VOID_P EQUAL 4)
  add_compile_definitions(_FILE_OFFSET_BITS=64)
endif()
add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers
  $<$<BOOL:${PERFATTACH_WERROR}>:-Werror>)

if(PERFATTACH_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()

find_package(Threads REQUIRED)
pkg_check_modules(libbpf REQUIRED IMPORTED_TARGET libbpf>=1.1)

if(PERFATTACH_TESTS STREQUAL installed)
  find_package(perfattach ${PROJECT_VERSION} REQUIRED)
  add_library(perfattach ALIAS perfattach::perfattach)
else()
  find_package(fmt REQUIRED)
  find_library(IBERTY_LIBRARY iberty REQUIRED)
  find_path(IBERTY_INCLUDE_DIR demangle.h PATH_SUFFIXES libiberty REQUIRED)
  find_path(DWARF_INCLUDE_DIR dwarf.h REQUIRED) # libdw's, for the constants of DWARF
  pkg_check_modules(libelf REQUIRED IMPORTED_TARGET libelf)
  pkg_check_modules(liblzma REQUIRED IMPORTED_TARGET liblzma)
  pkg_check_modules(libzstd REQUIRED IMPORTED_TARGET libzstd)
  pkg_check_modules(zlib REQUIRED IMPORTED_TARGET zlib)
  add_subdirectory(src)
  add_subdirectory(docs)
  add_subdirectory(pkgconfig)
endif()

if(PROJECT_IS_TOP_LEVEL AND BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
endif()

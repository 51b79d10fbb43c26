# SPDX-License-Identifier: MIT
# A project of its own, built against an installed library:
#   cmake -S docs/examples -B examples -DCMAKE_PREFIX_PATH=PREFIX && cmake --build examples
cmake_minimum_required(VERSION 3.22)
project(perfattach-examples LANGUAGES C)

find_package(perfattach 0.1 REQUIRED)
foreach(example count labels meter profile region)
  add_executable(${example} ${example}.c)
  target_link_libraries(${example} PRIVATE perfattach::perfattach)
endforeach()

find_package(PkgConfig REQUIRED)
pkg_check_modules(libbpf REQUIRED IMPORTED_TARGET libbpf>=1.1)
foreach(example agent attach)
  add_executable(${example} ${example}.c)
  target_link_libraries(${example} PRIVATE perfattach::perfattach PkgConfig::libbpf)
endforeach()

# SPDX-License-Identifier: MIT
# A project of its own, built against an installed library:
#   cmake -S docs/examples -B examples -DCMAKE_PREFIX_PATH=PREFIX && cmake --build examples
cmake_minimum_required(VERSION 3.22)
project(perfattach-examples LANGUAGES C)

find_package(perfattach 0.1 REQUIRED)
add_executable(count count.c)
target_link_libraries(count PRIVATE perfattach::perfattach)
add_executable(profile profile.c)
target_link_libraries(profile PRIVATE perfattach::perfattach)

find_package(PkgConfig REQUIRED)
pkg_check_modules(libbpf REQUIRED IMPORTED_TARGET libbpf>=1.1)
add_executable(attach attach.c)
target_link_libraries(attach PRIVATE perfattach::perfattach PkgConfig::libbpf)

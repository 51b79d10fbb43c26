# SPDX-License-Identifier: MIT
# Each NAME.bench.cpp here, and each NAME.guest.c, is the program bin/bench_NAME.

file(GLOB guest_sources CONFIGURE_DEPENDS *.guest.c)
foreach(source IN LISTS guest_sources)
  get_filename_component(name ${source} NAME_WE)
  add_executable(bench_${name} ${source})
  target_link_libraries(bench_${name} PRIVATE perfattach)
endforeach()

# Times under emulation mean nothing, so the timed benchmarks are never cross-built.
if(CMAKE_CROSSCOMPILING)
  return()
endif()

find_package(benchmark REQUIRED)
pkg_check_modules(papi REQUIRED IMPORTED_TARGET papi)

add_library(bench_support STATIC compare.cpp events.cpp main.cpp)
target_link_libraries(bench_support PUBLIC perfattach benchmark::benchmark fmt::fmt Threads::Threads)

file(GLOB timed_sources CONFIGURE_DEPENDS *.bench.cpp)
foreach(source IN LISTS timed_sources)
  get_filename_component(name ${source} NAME_WE)
  add_executable(bench_${name} ${source})
  target_link_libraries(bench_${name} PRIVATE bench_support)
endforeach()

perfattach_bpf_skeleton(floors floors.bpf.c)
target_sources(bench_meter PRIVATE cgroups.cpp)
target_link_libraries(bench_meter PRIVATE floors)
target_sources(bench_meter_counts PRIVATE cgroups.cpp)

target_sources(bench_read PRIVATE papi.cpp)
target_link_libraries(bench_read PRIVATE PkgConfig::papi ${CMAKE_DL_LIBS})

add_library(bench_replay STATIC ../unit/replay.cpp)
target_include_directories(bench_replay PUBLIC ..)
target_link_libraries(bench_replay PUBLIC perfattach-core)
target_link_libraries(bench_collector PRIVATE bench_replay)
target_link_libraries(bench_growth PRIVATE bench_replay)

target_link_libraries(bench_stream PRIVATE sender)

add_library(bench_runs STATIC profiled_run.cpp)
target_link_libraries(bench_runs PUBLIC bench_support PkgConfig::libbpf)
target_compile_definitions(bench_runs PUBLIC
  PERFATTACH_COMMAND="$<TARGET_FILE:perfattach-cli>"
  WORKER="$<TARGET_FILE:worker>" LEAN_WORKER="$<TARGET_FILE:worker_lean>")
add_executable(bench_service service.c)
target_link_libraries(bench_service PRIVATE perfattach Threads::Threads)
find_package(nlohmann_json REQUIRED)
target_sources(bench_profiler PRIVATE peer_profilers.cpp)
target_compile_definitions(bench_profiler PRIVATE SERVICE="$<TARGET_FILE:bench_service>")
target_link_libraries(bench_profiler PRIVATE bench_runs floors nlohmann_json::nlohmann_json)
add_dependencies(bench_profiler bench_service perfattach-cli worker worker_lean)
target_link_libraries(bench_wall PRIVATE bench_runs)
target_link_libraries(bench_runtimes PRIVATE bench_runs)
target_compile_definitions(bench_runtimes PRIVATE SHOP="${CMAKE_CURRENT_SOURCE_DIR}/shop.py"
  JAVA_CLASSES="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/java")
add_dependencies(bench_runtimes perfattach-cli)
if(TARGET java_worker)
  add_dependencies(bench_runtimes java_worker)
endif()

foreach(name support meter meter_counts read)
  perfattach_compile_by_directory(bench_${name})
endforeach()
# Some programs have a main() of their own.
set_source_files_properties(main.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

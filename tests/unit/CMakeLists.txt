# SPDX-License-Identifier: MIT
# These need no privilege and no perf events. TEST_FILTER=PATTERN picks tests, and TEST_SEED=N
# repeats the random ones.

# Gives a test program its main(), and everything in "unit/harness.hpp".
add_library(unit_harness STATIC harness.cpp)
target_include_directories(unit_harness PUBLIC ..)
target_link_libraries(unit_harness PUBLIC perfattach-core PkgConfig::cmocka)

perfattach_add_test(core LABEL unit LIBRARIES unit_harness
  SOURCES container_ids.cpp events.cpp kernel_btf.cpp kernels.cpp machines.cpp many_cpus.cpp
    meter_slots.cpp metrics.cpp
    mishaps.cpp perf_syntax.cpp pmu_quirks.cpp records.cpp scripted_machine.cpp values.cpp)
perfattach_add_test(pipeline LABEL unit LIBRARIES unit_harness
  SOURCES collector.cpp history.cpp labels.cpp open_files.cpp replay.cpp scripted_profiler.cpp
    stack_table.cpp tasks.cpp wall_clock.cpp workers.cpp)
target_link_libraries(test_core PRIVATE meter_programs profiler_programs)
string(REGEX MATCH "^(x86_64|aarch64)8$" has_unwinder ${CMAKE_SYSTEM_PROCESSOR}${CMAKE_SIZEOF_VOID_P})
if(has_unwinder)
  perfattach_add_test(unwind LABEL unit LIBRARIES unit_harness ${CMAKE_DL_LIBS}
    SOURCES runtimes.cpp unwind_chains.cpp unwind_rules.cpp)
endif()

# The binaries that these read are built and run on this machine, when the tests run.
if(has_unwinder AND NOT CMAKE_CROSSCOMPILING)
  set(names_fixtures ${CMAKE_CURRENT_BINARY_DIR}/names)
  perfattach_add_test(names LABEL unit LIBRARIES unit_harness
    SOURCES names.cpp names_binaries.cpp names_hostile.cpp names_jitdumps.cpp names_lists.cpp
      names_perf_maps.cpp)
  target_compile_definitions(test_names PRIVATE NAMES_FIXTURES="${names_fixtures}"
    MAY_ASK_THE_KERNEL=$<STREQUAL:${PERFATTACH_TESTS},all>)
  add_test(NAME names_fixtures COMMAND ${PROJECT_SOURCE_DIR}/tests/fixtures/names/build.sh
    ${names_fixtures} ${CMAKE_C_COMPILER} ${CMAKE_CXX_COMPILER})
  set_tests_properties(names_fixtures PROPERTIES LABELS unit FIXTURES_SETUP names TIMEOUT 600)
  set_tests_properties(names PROPERTIES FIXTURES_REQUIRED names)
endif()

perfattach_add_test(report LABEL unit LIBRARIES unit_harness perfattach
  SOURCES report_pprof.cpp # first, as cmocka's macros would break protozero
    report_abi.cpp report_kinds.cpp report_readers.cpp report_reading.cpp report_samples.cpp
    report_text.cpp)
# Debian's go comes with pprof, which a newer one takes a minute to compile on first use.
find_program(PPROF_GO go HINTS /usr/bin)
target_compile_definitions(test_report PRIVATE
  GO_PROGRAM="${PPROF_GO}" BROWSER_SCRIPT="${CMAKE_CURRENT_SOURCE_DIR}/report_browser.js")

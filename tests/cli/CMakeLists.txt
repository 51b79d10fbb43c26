# SPDX-License-Identifier: MIT
perfattach_bpf_object(cli_sampler sampler.bpf.c)
perfattach_bpf_object(cli_rejected rejected.bpf.c)
perfattach_bpf_object(cli_filter filter.bpf.c)
perfattach_bpf_object(cli_tracer tracer.bpf.c)
add_executable(cli_traced traced.c)
target_include_directories(cli_traced PRIVATE ..)
target_compile_options(cli_traced PRIVATE -O0 -g -fno-sanitize=all)
target_link_options(cli_traced PRIVATE -fno-sanitize=all)
add_executable(cli_workload workload.c)
# A sanitizer's shadow memory would add page faults.
target_compile_options(cli_workload PRIVATE -fno-sanitize=all)
target_link_options(cli_workload PRIVATE -fno-sanitize=all -pthread)

# The command on a machine that we lack: these few calls take the place of the library's.
add_executable(cli_scripted scripted_pmu.c $<TARGET_OBJECTS:perfattach-cli>)
target_link_libraries(cli_scripted PRIVATE
  perfattach perfattach-base PkgConfig::libbpf ${CMAKE_DL_LIBS})

add_custom_target(cli_tests DEPENDS
  cli_sampler cli_rejected cli_filter cli_tracer cli_traced cli_workload cli_scripted)

set(environment
  BIN=${CMAKE_RUNTIME_OUTPUT_DIRECTORY} OBJECTS=${CMAKE_CURRENT_BINARY_DIR}
  BPF_CLANG=${BPF_CLANG} SOURCE=${PROJECT_SOURCE_DIR} VERSION=${PROJECT_VERSION})
# Each function test_NAME of SUITE.sh is the test cli_SUITE_NAME.
foreach(suite IN ITEMS attach cgroups doctor jitdump list probes profile recipes report run samples
    stat stat_csv stat_metrics stat_repeat stat_tasks stream symbolize usage)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${suite}.sh)
  file(STRINGS ${suite}.sh names REGEX "^test_")
  list(TRANSFORM names REPLACE "^test_([a-z0-9_]+).*" "\\1")
  foreach(name IN LISTS names)
    add_test(NAME cli_${suite}_${name}
      COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/harness.sh ${suite} ${name})
    set_tests_properties(cli_${suite}_${name} PROPERTIES
      LABELS cli SKIP_RETURN_CODE 77 TIMEOUT 60 ENVIRONMENT "${environment}")
  endforeach()
endforeach()

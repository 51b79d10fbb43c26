# SPDX-License-Identifier: MIT
# Natively, a test that would change the machine is skipped.
add_library(guest_support STATIC support.c)
target_link_libraries(guest_support PUBLIC test_support)

foreach(topic hotplug hotplug_bpf hotplug_stress meter_hotplug privileges stream_machine)
  perfattach_add_test(${topic} LABEL guest SOURCES ${topic}.c LIBRARIES guest_support)
endforeach()
foreach(topic hardware meter_hardware metrics_hardware registers)
  perfattach_add_test(${topic} LABEL pmu SOURCES ${topic}.c LIBRARIES guest_support)
endforeach()

# A guest has bin/ but not docs/, and the test checks this page's table.
configure_file(${PROJECT_SOURCE_DIR}/docs/privileges.md
  ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/privileges.md COPYONLY)
target_sources(test_privileges PRIVATE callers.c)
target_compile_definitions(test_privileges PRIVATE BIN="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")
add_dependencies(test_privileges perfattach-cli)

target_compile_definitions(test_stream_machine PRIVATE BUILD="${PROJECT_BINARY_DIR}")
add_dependencies(test_stream_machine perfattach-cli cli_tracer)

if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  perfattach_add_test(emulated_rdpmc LABEL unit SOURCES emulated_rdpmc.cpp
    LIBRARIES perfattach-core)
endif()

foreach(topic profile_machine profile_many_threads)
  perfattach_add_test(${topic} LABEL guest SOURCES ${topic}.c LIBRARIES profile_support guest_support)
endforeach()
set_tests_properties(profile_many_threads PROPERTIES TIMEOUT 250)
perfattach_add_test(profile_hardware LABEL pmu SOURCES profile_hardware.c
  LIBRARIES profile_support guest_support)

# Last, as it leaves a CPU of the guest damaged.
perfattach_add_test(hotplug_cgroup_fault LABEL guest SOURCES hotplug_cgroup_fault.c
  LIBRARIES guest_support)

# SPDX-License-Identifier: MIT
# Each program stands alone, and needs only /proc, /sys and /tmp. TEST_FILTER=PATTERN picks tests.
set(topics
  allocations arguments attach attrs catalog cgroups counting cpus errors events faults host
  inspect maps pmus probes reading syntax tasks tracing unprivileged)
foreach(topic ${topics})
  perfattach_add_test(${topic} LABEL api SOURCES ${topic}.c LIBRARIES test_support)
endforeach()
target_compile_definitions(test_host PRIVATE EXPECTED_VERSION="${PROJECT_VERSION}")

if(PERFATTACH_LIBPFM AND CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  perfattach_add_test(vendor LABEL api SOURCES vendor.c LIBRARIES test_support)
endif()

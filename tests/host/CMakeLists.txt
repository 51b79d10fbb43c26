# SPDX-License-Identifier: MIT
# The library inside a host that is hard on it. None of this depends on the kernel's version.
add_library(host_support STATIC bpf_objects.c lives.c)
target_link_libraries(host_support PUBLIC profile_support)

foreach(topic memory ordeals races soak versions)
  perfattach_add_test(host_${topic} LABEL host SOURCES ${topic}.c LIBRARIES host_support)
endforeach()
target_sources(test_host_memory PRIVATE ../support/allocator.c)

# It calls the library through dlsym alone, so the linker drops it.
perfattach_add_test(host_dlopen LABEL host SOURCES dlopen.c LIBRARIES host_support)
target_link_options(test_host_dlopen PRIVATE LINKER:--as-needed)
target_compile_definitions(test_host_dlopen PRIVATE LIBRARY="$<TARGET_FILE:perfattach>")
# With TEST_THOROUGH=1 it takes minutes.
set_tests_properties(host_memory PROPERTIES TIMEOUT 900)

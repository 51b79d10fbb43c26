# SPDX-License-Identifier: MIT
# Each program stands alone, and needs only /proc, /sys and /tmp. TEST_FILTER=PATTERN picks tests.
set(topics
  allocations arguments attach attrs catalog cgroups counting cpus errors events faults host
  inspect maps measurer meter meter_calls meter_untraced metrics per_thread pmus probes reading
  streams syntax tasks tracing unprivileged unwanted_children)
foreach(topic ${topics})
  perfattach_add_test(${topic} LABEL api SOURCES ${topic}.c LIBRARIES test_support)
endforeach()
target_link_libraries(test_streams PRIVATE sender)
target_sources(test_allocations PRIVATE ../support/allocator.c)
target_compile_definitions(test_host PRIVATE EXPECTED_VERSION="${PROJECT_VERSION}")

if(PERFATTACH_LIBPFM AND CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  perfattach_add_test(vendor LABEL api SOURCES vendor.c LIBRARIES test_support)
endif()

# They test the unwinder directly, so of the guests only those of the other architecture run them.
if(TARGET perfattach-core)
  pkg_check_modules(libdw REQUIRED IMPORTED_TARGET libdw)
  set(label native)
  if(CMAKE_CROSSCOMPILING)
    set(label api)
  endif()
  perfattach_add_test(stepping LABEL ${label} LIBRARIES unit_harness PkgConfig::libdw
    SOURCES ../unit/unwind_stepping.cpp ../unit/unwind_tracee.cpp)
  target_compile_definitions(test_stepping PRIVATE FIXTURES="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")
  add_dependencies(test_stepping unwind_fixtures)

  perfattach_add_test(cfi_oracle LABEL ${label} SOURCES ../unit/cfi_oracle.cpp
    LIBRARIES unit_harness PkgConfig::libdw ${CMAKE_DL_LIBS})
  target_compile_definitions(test_cfi_oracle PRIVATE FIXTURES="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")
  find_library(cfi_libcrypto crypto)
  find_file(cfi_rg rg PATHS /usr/bin NO_DEFAULT_PATH) # ripgrep is written in Rust
  foreach(binary cfi_libcrypto cfi_rg)
    if(${binary})
      configure_file(${${binary}} ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${binary} COPYONLY)
    endif()
  endforeach()
endif()

perfattach_add_test(unwinding LABEL api SOURCES unwinding.c LIBRARIES profile_support)
target_compile_options(test_unwinding PRIVATE -fomit-frame-pointer)
if(TARGET unwind_mixed)
  add_dependencies(test_unwinding unwind_mixed)
  execute_process(COMMAND ${GO} env GOVERSION OUTPUT_VARIABLE go_version)
  string(REGEX MATCH "[0-9.]+" go_version ${go_version})
  target_compile_definitions(test_unwinding PRIVATE
    GO_LEAVES_A_RECORD=$<VERSION_GREATER_EQUAL:${go_version},1.21>
    CGO_PROGRAM="${PROJECT_BINARY_DIR}/bin/unwind_cgo")
endif()

foreach(topic cgroups_v1 incomplete_counts jitdump labels probe_names probed_files symbolizer
    unusable_kernels)
  perfattach_add_test(${topic} LABEL api SOURCES ${topic}.c LIBRARIES profile_support)
endforeach()
# It reads its own symbols and lines.
target_compile_options(test_symbolizer PRIVATE -g)

foreach(topic code events filters pids samples unusual_code user)
  perfattach_add_test(profile_${topic} LABEL api SOURCES profile_${topic}.c
    LIBRARIES profile_support)
endforeach()

foreach(topic clock stacks)
  perfattach_add_test(wall_${topic} LABEL api SOURCES wall_${topic}.c LIBRARIES profile_support)
endforeach()
target_compile_options(test_wall_clock PRIVATE -fomit-frame-pointer)
target_compile_options(test_wall_stacks PRIVATE -O0 -fno-omit-frame-pointer)

if(TARGET labelled_worker)
  perfattach_add_test(go_labels LABEL api SOURCES go_labels.c LIBRARIES profile_support)
  add_dependencies(test_go_labels labelled_worker)
else()
  perfattach_skip_test(go_labels api go)
endif()

foreach(runtime cpython hotspot late_runtimes)
  perfattach_add_test(${runtime} LABEL api SOURCES ${runtime}.c LIBRARIES profile_support)
endforeach()
add_dependencies(test_cpython python_embedder)
target_link_libraries(test_late_runtimes PRIVATE ${CMAKE_DL_LIBS})
if(TARGET java_worker)
  add_dependencies(profile_support java_worker)
endif()
set_tests_properties(hotspot PROPERTIES TIMEOUT 600)

# These do not depend on the kernel's version, and would take minutes under emulation.
if(NOT CMAKE_CROSSCOMPILING)
  foreach(topic arguments files harm host identity memory neighbours options shares)
    perfattach_add_test(profile_${topic} LABEL native SOURCES profile_${topic}.c
      LIBRARIES profile_support)
    add_dependencies(test_profile_${topic} native_workers)
  endforeach()
  add_dependencies(test_profile_memory worker_lean)
  target_compile_definitions(test_profile_memory PRIVATE LEAN_WORKER="$<TARGET_FILE:worker_lean>")
  foreach(topic hotspot_shares label_shares timeline wall_shares)
    perfattach_add_test(${topic} LABEL native SOURCES ${topic}.c LIBRARIES profile_support)
  endforeach()
  # Polls see short waits less well while they compete for a CPU.
  set_tests_properties(wall_shares PROPERTIES RUN_SERIAL ON)
  # What glibc keeps for each thread would count as in use.
  set_tests_properties(profile_memory PROPERTIES ENVIRONMENT GLIBC_TUNABLES=glibc.malloc.tcache_count=0)
  target_compile_definitions(test_profile_files PRIVATE
    "LAYOUTS=$<TARGET_PROPERTY:native_workers,LAYOUTS>")

  if(TARGET foreign_workers)
    perfattach_add_test(profile_languages LABEL native SOURCES profile_languages.c
      LIBRARIES profile_support)
    add_dependencies(test_profile_languages foreign_workers)
    if(TARGET labelled_worker)
      perfattach_add_test(go_label_builds LABEL native SOURCES go_label_builds.c
        LIBRARIES profile_support ${CMAKE_DL_LIBS})
      add_dependencies(test_go_label_builds foreign_workers labelled_worker)
    endif()
  else()
    perfattach_skip_test(profile_languages native "go or rustc")
  endif()
endif()

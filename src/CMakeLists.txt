set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

# Everything below the ABI. The unit tests link it too.
add_library(perfattach-core STATIC
  base/cpu_list.cpp
  base/error.cpp
  base/fd.cpp
  base/text.cpp
  kernel/bpf.cpp
  kernel/bpf_support.cpp
  kernel/cgroup.cpp
  kernel/clock.cpp
  kernel/cpus.cpp
  kernel/doorbell.cpp
  kernel/event_page.cpp
  kernel/files.cpp
  kernel/identity.cpp
  kernel/kernel.cpp
  kernel/mounts.cpp
  kernel/perf_ring.cpp
  kernel/pmu.cpp
  kernel/privileges.cpp
  kernel/refusal.cpp
  kernel/revocable_fd.cpp
  kernel/root.cpp
  kernel/symbol_printer.cpp
  kernel/tasks.cpp
  kernel/threads.cpp
  kernel/tracefs.cpp
  kernel/writing.cpp
  binary/binary.cpp
  binary/debug_file.cpp
  binary/demangle.cpp
  binary/call_frame_info.cpp
  binary/cfi_rule.cpp
  binary/cfi_table.cpp
  binary/code_file.cpp
  binary/elf_file.cpp
  binary/inferred_rule.cpp
  binary/instruction_arm64.cpp
  binary/instruction_x86_64.cpp
  binary/rule_cache.cpp
  binary/file_reader.cpp
  binary/go_layout.cpp
  binary/go_names.cpp
  binary/memory_file.cpp
  binary/source_lines.cpp
  binary/symbol_table.cpp
  process/containers.cpp
  process/history.cpp
  process/kernel_symbols.cpp
  process/modules.cpp
  process/perf_map.cpp
  process/process.cpp
  process/region.cpp
  process/region.cpp
  events/event.cpp
  events/generic.cpp
  events/modifiers.cpp
  events/parser.cpp
  events/probes.cpp
  events/resolver.cpp
  events/syntax.cpp
  events/terms.cpp
  profiler/dwarf_expression.cpp
  profiler/frame_chain.cpp
  profiler/registers.cpp
  profiler/bpf_programs.cpp
  profiler/bpf_source.cpp
  profiler/change_feed.cpp
  profiler/collector.cpp
  profiler/labels.cpp
  profiler/naming.cpp
  profiler/options.cpp
  profiler/profiler.cpp
  profiler/records.cpp
  profiler/ring_source.cpp
  profiler/rings.cpp
  profiler/stack_table.cpp
  profiler/unwinder.cpp
  profiler/viewpoint.cpp
  set/catalog.cpp
  set/counters.cpp
  set/coverage.cpp
  set/group.cpp
  set/hotplug.cpp
  set/map_fill.cpp
  set/negotiator.cpp
  set/opener.cpp
  set/options.cpp
  set/recipe.cpp
  set/set.cpp
  set/set_attach.cpp
  set/set_inspect.cpp
  set/target.cpp
  set/tracing_hook.cpp)
set_target_properties(perfattach-core PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_include_directories(perfattach-core PUBLIC . ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(perfattach-core PUBLIC
  fmt::fmt PkgConfig::libbpf PkgConfig::libelf Threads::Threads)
target_include_directories(perfattach-core SYSTEM PRIVATE ${IBERTY_INCLUDE_DIR})
target_link_libraries(perfattach-core PUBLIC
  PkgConfig::libdw PkgConfig::liblzma PkgConfig::zlib ${IBERTY_LIBRARY})

include(${PROJECT_SOURCE_DIR}/cmake/Bpf.cmake)
perfattach_bpf_skeleton(profiler_programs ${PROJECT_SOURCE_DIR}/bpf/profiler.bpf.c)
target_link_libraries(perfattach-core PRIVATE profiler_programs)
target_include_directories(perfattach-core PRIVATE ${PROJECT_SOURCE_DIR}/bpf)

if(PERFATTACH_LIBPFM)
  target_sources(perfattach-core PRIVATE events/vendor_libpfm.cpp)
  target_include_directories(perfattach-core SYSTEM PRIVATE ${PFM_INCLUDE_DIR})
  target_link_libraries(perfattach-core PUBLIC ${PFM_LIBRARY})
else()
  target_sources(perfattach-core PRIVATE events/vendor_none.cpp)
endif()

add_subdirectory(report)

add_library(perfattach SHARED
  abi/arguments.cpp
  abi/attach.cpp
  abi/catalog.cpp
  abi/count.cpp
  abi/error.cpp
  abi/guard.cpp
  abi/inspect.cpp
  abi/profile.cpp
  abi/profiler.cpp
  abi/set.cpp
  abi/version.cpp)
set(version_script ${CMAKE_CURRENT_SOURCE_DIR}/abi/libperfattach.map)
set_target_properties(perfattach PROPERTIES
  VERSION ${PROJECT_VERSION}
  SOVERSION 0
  LINK_DEPENDS ${version_script})
target_compile_definitions(perfattach PRIVATE PERFATTACH_VERSION="${PROJECT_VERSION}")
target_compile_options(perfattach PRIVATE -include ${CMAKE_CURRENT_SOURCE_DIR}/abi/exports.hpp)
target_include_directories(perfattach INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(perfattach PRIVATE perfattach-core)
# nodelete: dlclose must not unmap code that a thread of ours, or a set left open, still runs.
target_link_options(perfattach PRIVATE
  LINKER:--version-script=${version_script} LINKER:-z,defs LINKER:-z,nodelete)

install(TARGETS perfattach EXPORT perfattach-targets)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/perfattach TYPE INCLUDE)

add_subdirectory(cli)

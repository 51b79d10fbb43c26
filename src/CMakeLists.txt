set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

# The library and the command each link a copy.
add_library(perfattach-base STATIC
  base/cpu_list.cpp base/error.cpp base/event_syntax.cpp base/fd.cpp base/shortfall.cpp
  base/task_stat.cpp base/text.cpp)
perfattach_compile_by_directory(perfattach-base)
set_target_properties(perfattach-base PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_include_directories(perfattach-base PUBLIC . ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(perfattach-base PUBLIC fmt::fmt)

# Everything below the ABI. The unit tests link it too.
add_library(perfattach-core STATIC)
function(add_layer directory)
  list(TRANSFORM ARGN REPLACE .+ ${directory}/\\0.cpp)
  target_sources(perfattach-core PRIVATE ${ARGN})
endfunction()
add_layer(kernel bpf/hidden_hits bpf/kernel_btf bpf/objects bpf/ring_reader bpf/support
  bpf/symbol_printer cgroup/cgroup cgroup/hierarchy child_watch clock cpus fs/file_stamp fs/files fs/mounts fs/rights fs/root
  fs/writing host/identity host/revocable_fd host/threads host/waker kernel perf/defined_probe
  perf/event_page perf/pmu perf/privileges perf/refusal perf/ring_buffer perf/tracefs tasks
  thread_files version)
add_layer(binary binary debug_file definitions demangle dwarf_file dwarf_unit elf_file exports
  file_hash file_reader library_search line_table mappings memory_file name_tables source_lines symbol_table usdt_notes)
add_layer(unwind call_frame_info cfi_program cfi_table code_file dwarf_expression frame_chain
  function_starts inferred_rule instruction_arm64 instruction_x86_64 known_name registers rule_cache
  unwinder)
add_layer(events event file_finder generic indirect_functions modifiers parser pmu_events
  probed_file probes resolver terms uprobes usdt)
add_layer(set catalog clone_watch counters covered_cpus exec_watch group group_spec hotplug
  exit_counts liveness_event map_fill measurer open_fallbacks opener options set set_attach
  set_inspect set_open set_watch target thread_counts thread_rows tool_clock tracing_hook
  uprobe_anchors)
add_layer(metrics builtin formula metric_groups metrics topdown)
add_layer(stream payload raw_sample record_layout rings sample_records stream stream_buffers
  stream_options stream_reader)
add_layer(labels label_log label_set thread_labels)
add_layer(process budget container_id containers history kernel_symbols mapped_file module modules
  name_source open_files process process_files region)
add_layer(meter backend bpf_backend cgroup_scan cgroup_slots columns counter_table event_backend
  idle_time intervals meter options)
add_layer(runtimes capture_need cpython/code_objects cpython/cpython cpython/interpreter
  cpython/line_table cpython/merge cpython/record go/format go/goroutine go/label_layout go/labels
  go/names go/pclntab
  hotspot/callers hotspot/code_cache hotspot/hotspot hotspot/java_walker
  hotspot/methods hotspot/scopes hotspot/vm_layout hotspot/vm_settings jit/jit jit/perf_map
  jitdump/code_log jitdump/dump jitdump/jitdump jitdump/records otel/process_context runtimes)
add_layer(profile builder combine compare labels merge profile wall_filter)
add_layer(profiler collector label_join multiplexing options procfs_view profiler resolver
  sample_unwinder title
  sampled_code span_clock sinks/label_table sinks/naming sinks/stack_callers sinks/stack_eviction
  sinks/stack_table sinks/thread_totals sources/bpf_programs sources/bpf_source sources/ring_event
  sources/bpf_waits sources/change_feed sources/change_records sources/descriptors
  sources/periods
  sources/polled_stack sources/polled_thread sources/polled_waits sources/ring_source
  sources/switch_feed sources/thread_clock sources/thread_list workers)
add_layer(symbolizer address_namer known_processes names symbolizer)
set_target_properties(perfattach-core PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_link_libraries(perfattach-core PUBLIC
  perfattach-base PkgConfig::libbpf PkgConfig::libelf Threads::Threads)
target_include_directories(perfattach-core SYSTEM PRIVATE ${IBERTY_INCLUDE_DIR})
target_include_directories(perfattach-core SYSTEM PUBLIC ${DWARF_INCLUDE_DIR})
target_link_libraries(perfattach-core PUBLIC
  PkgConfig::liblzma PkgConfig::libzstd PkgConfig::zlib ${IBERTY_LIBRARY})

include(${PROJECT_SOURCE_DIR}/cmake/Bpf.cmake)
perfattach_bpf_skeleton(meter_programs ${PROJECT_SOURCE_DIR}/bpf/meter.bpf.c CPU v3) # it fetches
perfattach_bpf_skeleton(profiler_programs ${PROJECT_SOURCE_DIR}/bpf/profiler.bpf.c)
target_link_libraries(perfattach-core PRIVATE meter_programs profiler_programs)
target_include_directories(perfattach-core PUBLIC ${PROJECT_SOURCE_DIR}/bpf)

if(PERFATTACH_LIBPFM)
  target_sources(perfattach-core PRIVATE events/vendor_libpfm.cpp)
  target_include_directories(perfattach-core SYSTEM PRIVATE ${PFM_INCLUDE_DIR})
  target_link_libraries(perfattach-core PUBLIC ${PFM_LIBRARY})
else()
  target_sources(perfattach-core PRIVATE events/vendor_none.cpp)
endif()

find_package(nlohmann_json REQUIRED)
target_link_libraries(perfattach-core PRIVATE nlohmann_json::nlohmann_json)
add_subdirectory(report)
perfattach_compile_by_directory(perfattach-core)

add_library(perfattach SHARED
  abi/arguments.cpp
  abi/attach.cpp
  abi/catalog.cpp
  abi/count.cpp
  abi/error.cpp
  abi/frames.cpp
  abi/guard.cpp
  abi/inspect.cpp
  abi/labels.cpp
  abi/measurer.cpp
  abi/meter.cpp
  abi/metrics.cpp
  abi/profile.cpp
  abi/profile_files.cpp
  abi/profiler.cpp
  abi/set.cpp
  abi/snapshot.cpp
  abi/stream.cpp
  abi/symbolizer.cpp
  abi/version.cpp)
perfattach_compile_by_directory(perfattach)
add_library(perfattach::perfattach ALIAS perfattach)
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

if(PERFATTACH_COMMAND)
  add_subdirectory(cli)
endif()
if(PERFATTACH_ARCHIVES)
  include(${PROJECT_SOURCE_DIR}/cmake/Portable.cmake)
endif()

# SPDX-License-Identifier: MIT
find_package(CLI11 REQUIRED)

add_executable(perfattach-cli
  attach/attach.cpp attach/attachments.cpp attach/bpf_maps.cpp attach/btf_text.cpp
  attach/buffers.cpp attach/record_types.cpp attach/stack_maps.cpp common/bpf_object.cpp
  common/child.cpp common/event_set.cpp common/failure.cpp common/json.cpp common/late_namer.cpp
  common/numbers.cpp
  common/output.cpp common/exec_watch.cpp common/progress.cpp common/record_stream.cpp
  common/replacement.cpp common/run.cpp common/symbolizer.cpp common/table.cpp common/target.cpp
  common/text.cpp doctor/doctor.cpp doctor/machine_facts.cpp list/list.cpp main.cpp
  diff/diff.cpp report/calls.cpp report/report.cpp top/top.cpp
  profile/labels_text.cpp profile/outputs.cpp profile/profile.cpp profile/profiler.cpp
  profile/states.cpp profile/tables.cpp profile/tally.cpp profile/text.cpp profile/view.cpp
  profile/wait_kind.cpp profile/wall_text.cpp stream/record_text.cpp stream/stream.cpp
  symbolize/symbolize.cpp)
add_subdirectory(stat)
perfattach_compile_by_directory(perfattach-cli)
# CLI11 takes as long as all the rest, so the two go side by side.
set_source_files_properties(main.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_link_libraries(perfattach-cli PRIVATE
  perfattach perfattach-base PkgConfig::libbpf CLI11::CLI11 nlohmann_json::nlohmann_json)

file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(perfattach-cli PROPERTIES
  OUTPUT_NAME perfattach
  INSTALL_RPATH "$ORIGIN/${bin_to_lib}")
install(TARGETS perfattach-cli)
install(FILES completion.bash
  DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME perfattach)

# SPDX-License-Identifier: MIT
find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

add_executable(perfattach-cli
  attach.cpp bpf_maps.cpp bpf_object.cpp btf_text.cpp cgroup_meter.cpp cgroup_table.cpp
  child.cpp doctor.cpp event_set.cpp
  failure.cpp json.cpp list.cpp machine_facts.cpp main.cpp numbers.cpp output.cpp
  profile.cpp profile_text.cpp profile_view.cpp progress.cpp replacement.cpp run.cpp
  stat.cpp stat_json.cpp stat_rates.cpp stat_rows.cpp stat_table.cpp table.cpp target.cpp text.cpp)
perfattach_compile_by_folder(perfattach-cli)
# CLI11 takes as long as all the rest, so the two go side by side.
set_source_files_properties(main.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_link_libraries(perfattach-cli PRIVATE
  perfattach PkgConfig::libbpf fmt::fmt CLI11::CLI11 nlohmann_json::nlohmann_json)

file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(perfattach-cli PROPERTIES
  OUTPUT_NAME perfattach
  INSTALL_RPATH "$ORIGIN/${bin_to_lib}")
install(TARGETS perfattach-cli)
install(FILES completion.bash
  DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME perfattach)

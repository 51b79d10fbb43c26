# SPDX-License-Identifier: MIT
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_builder.hpp REQUIRED)

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS flame_graph.css flame_graph.js)
file(READ flame_graph.css style)
file(READ flame_graph.js script)
file(CONFIGURE OUTPUT flame_graph_assets.hpp @ONLY CONTENT [[
inline constexpr const char *flame_graph_style = R"asset(@style@)asset";
inline constexpr const char *flame_graph_script = R"asset(@script@)asset";
]])

target_sources(perfattach-core PRIVATE
  call_paths.cpp flame_changes.cpp flame_graph.cpp folded.cpp frame_kinds.cpp gzip.cpp json.cpp
  otlp.cpp otlp_dictionary.cpp pprof.cpp pprof_comments.cpp read_folded.cpp read_json.cpp
  read_pprof.cpp reading.cpp report.cpp speedscope.cpp wording.cpp)
target_include_directories(perfattach-core SYSTEM PRIVATE
  ${CMAKE_CURRENT_BINARY_DIR} ${PROTOZERO_INCLUDE_DIR})

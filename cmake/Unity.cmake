# SPDX-License-Identifier: MIT
# Most of a build's time goes into the standard headers, so the C++ below each directory of src/ and
# tests/ is compiled as one file. That is why a name in an anonymous namespace must be unique there.
include_guard(GLOBAL)

function(perfattach_compile_by_directory target)
  get_target_property(sources ${target} SOURCES)
  list(FILTER sources INCLUDE REGEX "[.]cpp$")
  foreach(source IN LISTS sources)
    get_filename_component(source ${source} ABSOLUTE)
    file(RELATIVE_PATH relative ${PROJECT_SOURCE_DIR} ${source})
    string(REGEX REPLACE "^[^/]+/([^/]+)/.*" \\1 directory ${relative})
    # Clang's analyzer follows the includes of a file only if this word is in its name.
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP UnifiedSource_${directory})
  endforeach()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${PERFATTACH_UNITY} UNITY_BUILD_MODE GROUP)
endfunction()

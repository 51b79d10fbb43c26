# SPDX-License-Identifier: MIT
# Most of a build's time goes into the standard headers, so each folder's C++ is compiled as one
# file. That is why a name in an anonymous namespace must be unique within its folder.
include_guard(GLOBAL)

function(perfattach_compile_by_folder target)
  get_target_property(sources ${target} SOURCES)
  list(FILTER sources INCLUDE REGEX "[.]cpp$")
  foreach(source IN LISTS sources)
    get_filename_component(source ${source} ABSOLUTE)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME folder)
    # Clang's analyzer follows the includes of a file only if this word is in its name.
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP UnifiedSource_${folder})
  endforeach()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${PERFATTACH_UNITY} UNITY_BUILD_MODE GROUP)
endfunction()

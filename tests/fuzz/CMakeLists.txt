# SPDX-License-Identifier: MIT
# With PERFATTACH_FUZZ, which needs clang, bin/fuzz_unwinder is a libFuzzer program. It compiles its
# own few sources, as they need other flags than the library's.
add_library(fuzz_targets OBJECT unwinder.cpp)
target_link_libraries(fuzz_targets PUBLIC perfattach-core)
if(NOT PERFATTACH_FUZZ)
  return()
endif()

set(parts
  base/error base/fd base/text binary/call_frame_info binary/cfi_rule binary/cfi_table
  binary/code_file binary/elf_file binary/file_reader binary/go_layout binary/inferred_rule
  binary/instruction_arm64 binary/instruction_x86_64 binary/rule_cache profiler/dwarf_expression
  profiler/frame_chain profiler/registers profiler/unwinder)
list(TRANSFORM parts REPLACE .+ ${PROJECT_SOURCE_DIR}/src/\\0.cpp)
add_executable(fuzz_unwinder unwinder.cpp ${parts})
target_include_directories(fuzz_unwinder PRIVATE
  ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include)
set(checks -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
target_compile_options(fuzz_unwinder PRIVATE ${checks} -D_GLIBCXX_ASSERTIONS)
target_link_options(fuzz_unwinder PRIVATE ${checks})
target_link_libraries(fuzz_unwinder PRIVATE fmt::fmt PkgConfig::libdw PkgConfig::libelf)

# The seeds: small libraries with .eh_frame, with .debug_frame, and with neither.
set(seed_eh_frame -g0)
set(seed_debug_frame -fno-asynchronous-unwind-tables -fno-unwind-tables -g1)
set(seed_no_cfi -fno-asynchronous-unwind-tables -fno-unwind-tables -g0)
foreach(seed seed_eh_frame seed_debug_frame seed_no_cfi)
  add_library(${seed} MODULE ../fixtures/unwind/tour.c)
  target_compile_options(${seed} PRIVATE -O2 ${${seed}})
  target_link_options(${seed} PRIVATE LINKER:-z,noseparate-code,-z,norelro,--discard-all)
  set_target_properties(${seed} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/seeds)
  add_dependencies(fuzz_unwinder ${seed})
endforeach()

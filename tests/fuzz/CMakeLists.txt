# SPDX-License-Identifier: MIT
# Every build can compile the targets. With PERFATTACH_FUZZ they become the program bin/fuzz.
add_library(fuzz_targets OBJECT EXCLUDE_FROM_ALL
  cfi.cpp events.cpp labels.cpp names.cpp profiles.cpp records.cpp runtimes.cpp target.cpp
  unwinder.cpp)
perfattach_compile_by_directory(fuzz_targets)
target_link_libraries(fuzz_targets PUBLIC perfattach-core)
if(NOT PERFATTACH_FUZZ)
  return()
endif()

add_executable(fuzz)
target_link_libraries(fuzz PRIVATE fuzz_targets)
target_link_options(fuzz PRIVATE -fsanitize=fuzzer)

# Seeds that are text are in seeds/. Those that are ELF files are built, with no instrumentation.
# add_seed(TARGET NAME SOURCE OPTION...)
function(add_seed target name source)
  set(folder ${PROJECT_BINARY_DIR}/seeds/${target})
  file(MAKE_DIRECTORY ${folder})
  add_custom_command(OUTPUT ${folder}/${name} DEPENDS ${source}
    COMMAND ${CMAKE_C_COMPILER} -O2 -w -D_GNU_SOURCE -Wl,-z,noseparate-code,-z,norelro,--discard-all
      ${ARGN} ${CMAKE_CURRENT_SOURCE_DIR}/${source} -o ${folder}/${name})
  add_custom_target(seed_${name} DEPENDS ${folder}/${name})
  add_dependencies(fuzz seed_${name})
endfunction()

set(tour ../fixtures/unwind/tour.c -shared -fPIC)
set(no_eh_frame -fno-asynchronous-unwind-tables -fno-unwind-tables)
add_seed(unwinder eh_frame ${tour})
add_seed(unwinder debug_frame ${tour} ${no_eh_frame} -g1)
add_seed(unwinder no_cfi ${tour} ${no_eh_frame})
add_seed(symbols symtab ${tour})
add_seed(symbols dynsym ${tour} -s)
add_seed(pclntab go seeds/pclntab.s -nostdlib -static -Wl,-e,0)

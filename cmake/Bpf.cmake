# SPDX-License-Identifier: MIT
# Compiles BPF programs from UAPI headers alone: nothing here reads the build machine's BTF.
include_guard(GLOBAL)

# Both run on the build machine, so they are never looked for in a sysroot.
find_program(BPF_CLANG clang REQUIRED NO_CMAKE_FIND_ROOT_PATH)
find_program(BPFTOOL bpftool PATHS /usr/sbin /sbin REQUIRED NO_CMAKE_FIND_ROOT_PATH)

# The instruction set is v2, unless CPU names another. Newer clangs default to v3, where every
# atomic addition uses BPF_FETCH, which Linux has only from 5.12 on, and on arm64 from 5.18.
function(_perfattach_bpf_compile name source)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" CPU "")
  if(NOT arg_CPU)
    set(arg_CPU v2)
  endif()
  get_filename_component(source ${source} ABSOLUTE)
  set(stem ${CMAKE_CURRENT_BINARY_DIR}/${name})

  set(target bpfel)
  if(CMAKE_C_BYTE_ORDER STREQUAL BIG_ENDIAN)
    set(target bpfeb)
  endif()
  # The kernel's name for the architecture, which <bpf/bpf_tracing.h> asks for.
  string(REGEX REPLACE "^x86_64$" x86 arch ${CMAKE_SYSTEM_PROCESSOR})
  string(REGEX REPLACE "^aarch64$" arm64 arch ${arch})
  # The BPF target has no headers of its own, so it borrows those of the C compiler's target.
  set(includes ${libbpf_INCLUDE_DIRS} ${CMAKE_C_IMPLICIT_INCLUDE_DIRECTORIES})
  list(TRANSFORM includes PREPEND -idirafter)

  # BTF quotes source lines, which clang reads by their mapped paths: hence the working directory.
  # Linking with bpftool keeps the BTF and drops the DWARF.
  add_custom_command(OUTPUT ${stem}.bpf.o
    COMMAND ${BPF_CLANG} -target ${target} -mcpu=${arg_CPU} -D__TARGET_ARCH_${arch} -O2 -g
      -Wall -Wextra $<$<BOOL:${PERFATTACH_WERROR}>:-Werror> -nostdlibinc ${includes}
      -ffile-prefix-map=${PROJECT_SOURCE_DIR}=. -fdebug-compilation-dir=.
      $<$<BOOL:${CMAKE_SYSROOT}>:-ffile-prefix-map=${CMAKE_SYSROOT}=>
      -MD -MF ${stem}.bpf.d -MT ${stem}.bpf.o -c ${source} -o ${stem}.dwarf.o
    COMMAND ${BPFTOOL} gen object ${stem}.bpf.o ${stem}.dwarf.o
    BYPRODUCTS ${stem}.dwarf.o
    DEPENDS ${source}
    DEPFILE ${stem}.bpf.d
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
    COMMENT "Building BPF object ${name}.bpf.o"
    COMMAND_EXPAND_LISTS VERBATIM)
endfunction()

# The target NAME builds ${CMAKE_CURRENT_BINARY_DIR}/NAME.bpf.o.
function(perfattach_bpf_object name source)
  _perfattach_bpf_compile(${name} ${source} ${ARGN})
  add_custom_target(${name} ALL DEPENDS ${CMAKE_CURRENT_BINARY_DIR}/${name}.bpf.o)
endfunction()

# Linking to the target NAME provides <NAME.skel.h>, which embeds the object as `struct NAME`.
function(perfattach_bpf_skeleton name source)
  _perfattach_bpf_compile(${name} ${source} ${ARGN})
  set(object ${CMAKE_CURRENT_BINARY_DIR}/${name}.bpf.o)
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/${name}.skel)
  file(MAKE_DIRECTORY ${folder})
  add_custom_command(OUTPUT ${folder}/${name}.skel.h
    COMMAND ${BPFTOOL} gen skeleton ${object} name ${name} > ${folder}/${name}.skel.h
    DEPENDS ${object}
    COMMENT "Generating BPF skeleton ${name}.skel.h"
    VERBATIM)
  add_library(${name} INTERFACE ${folder}/${name}.skel.h)
  target_include_directories(${name} SYSTEM INTERFACE ${folder})
  target_link_libraries(${name} INTERFACE PkgConfig::libbpf)
endfunction()

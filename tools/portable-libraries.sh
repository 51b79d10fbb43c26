# The portable build's sysroot: a C library, a compiler for it, and every dependency as an archive.
# A function library_NAME builds the source package NAME. It runs in an empty directory, with the
# package in $source_folder and the sysroot in $sysroot.

# recipe_of FUNCTION...
recipe_of() {
    { echo "$portable_folder" && declare -f "$@"; } | cksum
}

# make_sysroot LIBC: builds each library again if its source or its recipe has changed.
make_sysroot() {
    local name recipe libc headers sysroot=$portable_folder/sysroot-$1
    recipe=$(recipe_of write_compilers install_with_cmake run_configure; cksum <"$root/cmake/unwind-tables.ld")
    if [[ $(cat "$sysroot/recipe" 2>/dev/null) != "$recipe" ]]; then
        rm -rf "$sysroot" "$portable_folder/build-$1"
        libc=$(cached "fetch_$1" "$(host_arch)")
        headers=$(cached fetch_kernel_headers "$(host_arch)")
        cp -a "$libc" "$sysroot"
        cp -r "$headers/." "$sysroot/usr/include"
        mkdir -p "$sysroot"/{bin,built,usr/lib}
        write_compilers "${1/glibc/gnu}"
        echo "$recipe" >"$sysroot/recipe"
    fi
    # In dependency order.
    for name in llvm-toolchain-19 zlib xz-utils libzstd elfutils libbpf libiberty libpfm4 fmtlib cli11 \
        nlohmann-json3 protozero; do
        if [[ $(cat "$sysroot/built/$name" 2>/dev/null) != "$(recipe_of "library_${name//-/_}")" ||
            $(find "$portable_folder/sources/$name" -newer "$sysroot/built/$name" -print -quit) ]]; then
            stage "build $name for $1" build_library "$name"
        fi
    done
}

# write_compilers ENVIRONMENT: gnu or musl.
write_compilers() {
    local processor=${processors[$(host_arch)]} resources object
    resources=$(clang-19 -print-resource-dir)
    cp "$root/cmake/unwind-tables.ld" "$sysroot"
    # Clang's start files make .eh_frame writable, and the linker script then misses it.
    mkdir -p "$sysroot/clang/lib/linux"
    ln -s "$resources/include" "$sysroot/clang"
    cp "$resources"/lib/linux/{clang_rt.crt{begin,end}-"$processor".o,libclang_rt.builtins-"$processor".a} \
        "$sysroot/clang/lib/linux"
    for object in "$sysroot"/clang/lib/linux/*.o; do
        objcopy --set-section-flags .eh_frame=alloc,load,contents,readonly,data "$object"
    done
    # Clang does not warn of the options in this file that a step has no use for.
    cat >"$sysroot/bin/clang.cfg" <<END
--target=$processor-linux-$1 --sysroot=<CFGDIR>/.. -resource-dir=<CFGDIR>/../clang
-Os -fPIC -ffunction-sections -fdata-sections -fstack-protector-strong
"-ffile-prefix-map=$portable_folder=." "-ffile-prefix-map=$root=."
-stdlib=libc++ -stdlib++-isystem <CFGDIR>/../usr/include/c++/v1
--rtlib=compiler-rt --unwindlib=none -L<CFGDIR>/../usr/lib
-Wl,--gc-sections,--as-needed,--build-id,--eh-frame-hdr,-z,relro,-z,now,-z,noexecstack
END
    printf '#!/bin/sh\nexec %s --config=%q "$@"\n' clang-19 "$sysroot/bin/clang.cfg" >"$sysroot/bin/cc"
    printf '#!/bin/sh\nexec %s --config=%q "$@"\n' clang++-19 "$sysroot/bin/clang.cfg" >"$sysroot/bin/c++"
    chmod +x "$sysroot"/bin/{cc,c++}
    cat >"$sysroot/toolchain.cmake" <<'END'
set(CMAKE_C_COMPILER ${CMAKE_CURRENT_LIST_DIR}/bin/cc)
set(CMAKE_CXX_COMPILER ${CMAKE_CURRENT_LIST_DIR}/bin/c++)
set(CMAKE_CXX_STANDARD_LIBRARIES
  "-lc++ -lpthread -ldl -lunwind \"${CMAKE_CURRENT_LIST_DIR}/unwind-tables.ld\"")
set(CMAKE_FIND_ROOT_PATH ${CMAKE_CURRENT_LIST_DIR})
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)
set(PKG_CONFIG_ARGN --static)
set(ENV{PKG_CONFIG_PATH} "")
set(ENV{PKG_CONFIG_LIBDIR} ${CMAKE_CURRENT_LIST_DIR}/usr/lib/pkgconfig)
END
}

run_recipe() {
    cd "$sysroot/work" || exit
    unset CFLAGS CPPFLAGS CXXFLAGS LDFLAGS PKG_CONFIG_PATH
    MAKEFLAGS=-j$(nproc)
    export CC=$sysroot/bin/cc PKG_CONFIG_LIBDIR=$sysroot/usr/lib/pkgconfig MAKEFLAGS
    "library_${1//-/_}"
}

build_library() {
    local source_folder=$portable_folder/sources/$1 log=$sysroot/built/$1.log work=$sysroot/work
    rm -rf "$work"
    mkdir "$work"
    # Bash ignores `set -e` within a command whose status is tested, so it is tested afterwards.
    set +e
    (set -e && run_recipe "$1") </dev/null &>"$log"
    # shellcheck disable=SC2181
    (($? == 0)) || { tail -n 30 "$log" >&2 && die "cannot build $1; see $log"; }
    set -e
    rm -rf "$work"
    recipe_of "library_${1//-/_}" >"$sysroot/built/$1"
}

# install_with_cmake FOLDER OPTION...
install_with_cmake() {
    cmake -S "$1" -B . -G Ninja --toolchain "$sysroot/toolchain.cmake" -DCMAKE_BUILD_TYPE=Release \
        -DCMAKE_{C,CXX}_FLAGS_RELEASE=-DNDEBUG -DCMAKE_TRY_COMPILE_TARGET_TYPE=STATIC_LIBRARY \
        -DCMAKE_INSTALL_PREFIX="$sysroot/usr" -DCMAKE_INSTALL_LIBDIR=lib -DBUILD_TESTING=OFF "${@:2}"
    ninja -j "$(nproc)" install
}

# run_configure SCRIPT OPTION...: a --host that differs from --build keeps the script from running
# programs.
run_configure() {
    "$1" --build="${processors[$(host_arch)]}-linux" --host="$("$CC" -dumpmachine)" \
        --prefix="$sysroot/usr" CFLAGS= "${@:2}"
}

# The C++ runtime. As for bare metal, its unwinder finds its tables by symbols, and so needs nothing
# of the program's linker or loader. The unwinder uses no heap, so it cannot fail for lack of memory.
library_llvm_toolchain_19() {
    local is_musl=OFF
    [[ $("$CC" -dumpmachine) != *musl ]] || is_musl=ON
    install_with_cmake "$source_folder/runtimes" -DLLVM_ENABLE_RUNTIMES='libcxx;libcxxabi;libunwind' \
        -DLLVM_INCLUDE_TESTS=OFF -DLIBCXX_INCLUDE_BENCHMARKS=OFF \
        -DLIB{CXX,CXXABI,UNWIND}_{ENABLE_SHARED=OFF,INCLUDE_TESTS=OFF,USE_COMPILER_RT=ON} \
        -DLIB{CXX,CXXABI}_HERMETIC_STATIC_LIBRARY=ON -DLIBCXX_HAS_MUSL_LIBC=$is_musl \
        -DLIBCXX_ENABLE_STATIC_ABI_LIBRARY=ON -DLIBCXX_ENABLE_TIME_ZONE_DATABASE=OFF \
        -DLIBCXXABI_HAS_CXA_THREAD_ATEXIT_IMPL=OFF -DLIBCXXABI_NON_DEMANGLING_TERMINATE=ON \
        -DLIBUNWIND_{IS_BAREMETAL,HIDE_SYMBOLS}=ON -DLIB{CXXABI,UNWIND}_ENABLE_ASSERTIONS=OFF \
        -DLIBUNWIND_ADDITIONAL_COMPILE_FLAGS=-D_LIBUNWIND_NO_HEAP -DLIBUNWIND_INSTALL_HEADERS=OFF
}

library_zlib() {
    "$source_folder/configure" --static --prefix="$sysroot/usr"
    make libz.a
    make install
}

library_xz_utils() {
    install_with_cmake "$source_folder" -DBUILD_SHARED_LIBS=OFF -DXZ_{NLS,DOC}=OFF -DXZ_THREADS=no \
        -DXZ_TOOL_{XZ,XZDEC,LZMADEC,LZMAINFO,SCRIPTS}=OFF -DXZ_SANDBOX=no \
        -DCMAKE_TRY_COMPILE_TARGET_TYPE=EXECUTABLE
}

# Only the decoder, in its smallest form.
library_libzstd() {
    "$sysroot/bin/cc" -c -DZSTD_{DISABLE_ASM,NO_INLINE,STRIP_ERROR_STRINGS} -DDYNAMIC_BMI2=0 \
        -DZSTD_TRACE=0 -DHUF_FORCE_DECOMPRESS_X1 -DZSTD_FORCE_DECOMPRESS_SEQUENCES_SHORT \
        "$source_folder"/lib/{common,decompress}/*.c
    ar rcs "$sysroot/usr/lib/libzstd.a" ./*.o
    install -m644 -t "$sysroot/usr/include" "$source_folder"/lib/zstd{,_errors}.h
    printf 'Name: zstd\nDescription: zstd\nVersion: 1\nLibs: -lzstd\n' \
        >"$sysroot/usr/lib/pkgconfig/libzstd.pc"
}

# Only libelf, and the constants in dwarf.h.
library_elfutils() {
    local helpers=(crc32.o error.o eu-search.o next_prime.o)
    run_configure "$source_folder/configure" --disable-{nls,debuginfod,libdebuginfod,demangler} \
        --disable-{symbol-versioning,dependency-tracking} --without-{bzlib,lzma,zstd} \
        ac_cv_search_{argp_parse,fts_close,_obstack_free}='none required'
    make -C lib "${helpers[@]}"
    make -C libelf libelf_pic.a
    rm -f "$sysroot/usr/lib/libelf.a"
    ar rcs "$sysroot/usr/lib/libelf.a" libelf/*.os "${helpers[@]/#/lib/}"
    install -Dm644 -t "$sysroot/usr/include" "$source_folder"/{libelf/{libelf,gelf}.h,libdw/dwarf.h}
    install -Dm644 -t "$sysroot/usr/lib/pkgconfig" config/libelf.pc
}

library_libbpf() {
    make -C "$source_folder/src" BUILD_STATIC_ONLY=1 OBJDIR="$PWD" PREFIX="$sysroot/usr" \
        LIBDIR="$sysroot/usr/lib" CFLAGS= install install_uapi_headers
}

# Only the demanglers.
library_libiberty() {
    "$CC" -c -DHAVE_{STDLIB,STRING,LIMITS,ALLOCA}_H -DHAVE_DECL_BASENAME -I"$source_folder/include" \
        "$source_folder"/libiberty/{cp-demangle,cp-demint,rust-demangle,safe-ctype}.c
    ar rcs "$sysroot/usr/lib/libiberty.a" ./*.o
    install -Dm644 -t "$sysroot/usr/include/libiberty" \
        "$source_folder"/include/{ansidecl,demangle,libiberty}.h
}

# Its tables of Intel's uncore events are half of its size, so they are taken off its list of PMUs.
# So are the x86 cores from before 2011, and Xeon Phi.
library_libpfm4() {
    local make=(make -C lib CC="$CC" OPTIM= DBG= CONFIG_PFMLIB_SHARED=n CONFIG_PFMLIB_DEBUG=n)
    cp -r "$source_folder/." .
    "${make[@]}"
    nm -A --defined-only lib/*.o |
        sed -n 's|^lib/pfmlib_intel_.*_unc.*: *[0-9a-f]* D \(.*_support\)$|/\&\1,/d|p' >uncore.sed
    sed -i -f uncore.sed lib/pfmlib_common.c
    sed -i -E -e '/&(netburst|amd64_(k7|k8|fam1[0124]h))_\w*support,/d' \
        -e '/&intel_(core|atom|nhm|wsm|kn[clm])_\w*support,/d' lib/pfmlib_common.c
    "${make[@]}"
    cp lib/libpfm.a "$sysroot/usr/lib"
    cp -r include/perfmon "$sysroot/usr/include"
}

library_fmtlib() {
    install_with_cmake "$source_folder" -DFMT_{DOC,TEST}=OFF
}

library_cli11() {
    install_with_cmake "$source_folder" -DCLI11_BUILD_{DOCS,EXAMPLES,TESTS}=OFF
}

library_nlohmann_json3() {
    install_with_cmake "$source_folder" -DJSON_BuildTests=OFF
}

library_protozero() {
    cp -r "$source_folder/include/protozero" "$sysroot/usr/include"
}

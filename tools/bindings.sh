# SPDX-License-Identifier: MIT
# What the Go and Rust bindings share. A function generator_NAME writes one binding's raw layer.

# use_installed_library: installs the native build below $builds, and sets library_folder.
# To test against another install, name it in PERFATTACH_PREFIX.
use_installed_library() {
    local prefix=${PERFATTACH_PREFIX:-$builds/prefix}
    if [[ ! ${PERFATTACH_PREFIX:-} ]]; then
        need "${test_build_packages[@]}"
        configure_native
        compile native src/all
        cmake --install "$builds/native" --prefix "$prefix" >/dev/null
    fi
    library_folder=$(find "$prefix" -name libperfattach.so.0 -printf %h -quit)
    [[ $library_folder ]] || die "there is no libperfattach.so.0 in $prefix"
}

# with_library COMMAND...
with_library() {
    LD_LIBRARY_PATH=$library_folder PKG_CONFIG_PATH=$library_folder/pkgconfig "$@"
}

exported_names() {
    sed -n 's/^ *\(perf[a-z0-9_]*\);$/\1/p' "$root/src/abi/libperfattach.map" | grep . ||
        die "found no export in src/abi/libperfattach.map"
}

command_generate() {
    local names
    mapfile -t names < <(defined generator)
    cd "$root" || exit
    each generator "${names[@]}"
}

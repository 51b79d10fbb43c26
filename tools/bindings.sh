# SPDX-License-Identifier: MIT
# What the Go and Rust bindings share. A function generator_NAME writes one binding's raw layer.

# installed_library: installs the native build below $builds, and prints the prefix. To test the
# bindings against another install, name it in PERFATTACH_PREFIX.
installed_library() {
    if [[ ${PERFATTACH_PREFIX:-} ]]; then
        echo "$PERFATTACH_PREFIX"
        return
    fi
    need "${test_build_packages[@]}"
    configure_native
    compile native src/all
    cmake --install "$builds/native" --prefix "$builds/prefix" >/dev/null
    echo "$builds/prefix"
}

command_generate() {
    local names
    mapfile -t names < <(defined generator)
    cd "$root" || exit
    each generator "${names[@]}"
}

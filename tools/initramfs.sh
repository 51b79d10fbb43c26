# SPDX-License-Identifier: MIT
# A guest's files. The build and the fixtures keep the paths that they have on this machine, so that
# search paths and file names that were compiled in stay right.

archive() {
    chmod -R a+rX "$1"
    (cd "$1" && find . | cpio --quiet --create --format=newc --owner=0:0)
    rm -rf "$1"
}

# add_libraries ARCH TREE: adds the loader and the libraries that the tree's programs need.
add_libraries() {
    local from libraries=usr/lib/${processors[$1]}-linux-gnu name added=1
    from=$(sysroot "$1")
    mkdir -p "$2/$libraries"
    ln -s usr/lib "$2/lib"
    ln -s "$libraries" "$2/lib64"
    while ((added)); do
        added=0
        # Some fixtures are broken on purpose, and a file that is not ELF needs no library.
        for name in $(find "$2" -type f \( -executable -o -name '*.so*' \) \
            -exec readelf --dynamic {} + 2>/dev/null | sed -n 's/.*(NEEDED).*\[\(.*\)\]/\1/p' |
            sort -u || true); do
            if [[ ! -e $2/$libraries/$name && -e $from/$libraries/$name ]]; then
                cp "$from/$libraries/$name" "$2/$libraries"
                added=1
            fi
        done
    done
    # arm64 programs look for the loader in /lib, and x86-64 ones in /lib64.
    ln -sr "$2/$libraries"/ld-linux* "$2/usr/lib"
}

# pack_build ARCH BUILD: packs all that the guests of one build share.
pack_build() {
    local build=$builds/$2 tree=$builds/$2/guest-files busybox
    busybox=$(cached fetch_busybox "$1")
    rm -rf "$tree"
    mkdir -p "$tree"/{bin,dev,etc,mnt,proc,sys,tmp}
    cp "$busybox/busybox" "$tree/bin"
    cp "$root/tests/guest/rig/init.sh" "$tree/init"
    {
        printf '%s\0' "$build"/{bin,lib} "$root/tests/fixtures"
        find "$build" -path "$tree" -prune -o -name '*.bpf.o' -print0
    } | xargs -0 cp -dR --parents -t "$tree"
    add_libraries "$1" "$tree"
    archive "$tree" >"$build/guest.cpio"
}

# add_runtime TREE PACKAGE...: adds the libraries of Debian's Python or Java, with its programs.
add_runtime() {
    local from
    from=$(cached fetch_sysroot "$guest_arch" "${@:2}")
    (cd "$from" && tar -c --exclude={jmods,'*.a',gconv} usr/lib usr/bin/python3* etc/java*) |
        tar -xC "$1"
}

# pack_job BUILD JOB_FILE: prints the initramfs of the guest in use. Linux unpacks concatenated
# archives in order.
pack_job() {
    local tree build=$builds/$1
    tree=$(mktemp -d)
    {
        echo "export PERFATTACH_TEST_REQUIRE=$guest_features PATH=${build@Q}/bin:/bin"
        echo "cd ${build@Q}"
        cat "$2"
    } >"$tree/job"
    cp "$(kernel_files)/brd.ko" "$tree/brd.ko"
    # They are large, so only the jobs that use them get them.
    ! grep -qE 'test_(cpython|late_runtimes)' "$2" || add_runtime "$tree" python3 libpython3-dev
    ! grep -q test_hotspot "$2" || add_runtime "$tree" default-jdk-headless
    cat "$build/guest.cpio"
    archive "$tree"
}

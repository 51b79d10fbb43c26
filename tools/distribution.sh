# SPDX-License-Identifier: MIT
# The source tarball, and the suite that builds packages from it as a distribution would. Both use
# the last commit, not the working tree.

project_version() {
    sed -n 's/^  VERSION //p' "$root/CMakeLists.txt"
}

command_dist() {
    local name
    need git
    name=libperfattach-$(project_version)
    mkdir -p "$builds/dist"
    git -C "$root" archive --prefix="$name/" --output="$builds/dist/$name.tar.gz" HEAD
    echo "$builds/dist/$name.tar.gz"
}

# unpack_source FOLDER
unpack_source() {
    mkdir -p "$1"
    tar -xf "$(command_dist)" -C "$1" --strip-components=1
}

# as_builder FOLDER COMMAND...: runs the command in FOLDER with no network, no privilege and no
# toolchain but the distribution's.
as_builder() {
    chown -R nobody "$scratch"
    (cd "$1" && unshare --net setpriv --reuid=nobody --regid=nogroup --clear-groups \
        env -i PATH=/usr/bin:/bin HOME="$scratch" LC_ALL=C.UTF-8 "${@:2}") &>"$scratch/log" ||
        { tail -n 80 "$scratch/log" && die "$2 failed"; }
}

packaging_deb() {
    need "${test_build_packages[@]}" build-essential debhelper doxygen lintian
    unpack_source "$scratch/deb/source"
    git -C "$root" rev-parse HEAD >"$scratch/deb/commit"
    as_builder "$scratch/deb/source" dpkg-buildpackage --no-sign
    grep 'tests passed' "$scratch/log"
    as_builder "$scratch/deb" lintian --fail-on error,warning "$scratch"/deb/*.changes
    rm -rf "$builds/dist/deb"
    mkdir -p "$builds/dist/deb"
    cp "$scratch"/deb/{*.deb,commit} "$builds/dist/deb"
}

require_debs() {
    [[ $(cat "$builds/dist/deb/commit" 2>/dev/null) == "$(git -C "$root" rev-parse HEAD)" ]] ||
        die "build the packages of this commit first: ./dev test packages deb"
}

# install_debs PACKAGE...
install_debs() {
    require_debs
    make_root "$(host_release)" "$@"
    cp -r "$builds/dist/deb" "$scratch/root"
    unpack_source "$scratch/root/source"
    in_root 'apt-get -qq update && apt-get -qq install --no-install-recommends /deb/*.deb >/dev/null'
}

packaging_install() {
    install_debs cmake gcc libbpf-dev libc6-dev make pkgconf
    in_root 'cd /source && AUTOPKGTEST_TMP=/tmp debian/tests/examples.sh
        ls /usr/share/man/man1/perfattach.1.gz /usr/share/man/man3/perf_set_open.3.gz'
}

packaging_autopkgtest() {
    install_debs autopkgtest
    in_root 'autopkgtest --no-built-binaries --ignore-restrictions=isolation-machine /source/ -- null'
}

packaging_reproducible() {
    local folder=$scratch/elsewhere/and/deeper package
    require_debs
    unpack_source "$folder/other-name"
    as_builder "$folder/other-name" env TZ=Asia/Tokyo DEB_BUILD_OPTIONS=nocheck \
        dpkg-buildpackage --no-sign --build=binary
    for package in "$builds"/dist/deb/*.deb; do
        cmp "$package" "$folder/${package##*/}"
        say "${package##*/} is the same"
    done
}

packaging_rpm() {
    need "${test_build_packages[@]}" doxygen make rpm
    mkdir -p "$scratch/rpmbuild/SOURCES"
    cp "$(command_dist)" "$scratch/rpmbuild/SOURCES"
    # rpm knows nothing of the Debian packages that stand in for its BuildRequires.
    as_builder "$scratch" rpmbuild --nodeps -tb "$scratch"/rpmbuild/SOURCES/*
    rpm --query --package --provides "$scratch"/rpmbuild/RPMS/*/*.rpm | grep 'libperfattach.so.0(PERF'
}

# try_port ARCH RUNNER CMAKE_OPTION...: the runner's words are separated by semicolons.
try_port() {
    need "${test_build_packages[@]}" qemu-user "g++-${processors[$1]}-linux-gnu"
    configure_for "$1" configure_checked "$1" -O0 -DPERFATTACH_TESTS=unit \
        -DCMAKE_CROSSCOMPILING_EMULATOR="$2" "${@:3}"
    compile "$1"
    run_ctest "$1"
}

# Other architectures have no unwinder. These two differ in word size and in byte order.
packaging_ports() {
    local libraries tools
    [[ $(host_arch) == amd64 ]] || die "this test needs x86-64, as signals confuse qemu-i386's threads"
    libraries=$(sysroot i386)/lib
    try_port i386 "$libraries/ld-linux.so.2;--library-path;$libraries/i386-linux-gnu"
    # bpftool handles objects of its own byte order only.
    tools=$(cached fetch_sysroot s390x bpftool)
    try_port s390x "qemu-s390x;-L;$(sysroot s390x)" \
        -DBPFTOOL="qemu-s390x;-L;$tools;$tools/usr/sbin/bpftool"
}

# Its arguments choose among the functions packaging_NAME.
suite_packages() {
    local name names=("$@")
    (($# > 0)) || names=(deb install)
    for name in "${names[@]}"; do
        choose "packaging test" "$name" "$(defined packaging)"
        stage "packaging $name" with_scratch "packaging_$name"
    done
}

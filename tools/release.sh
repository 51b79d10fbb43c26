# The suites that try other compilers and distributions, and all that a release must pass.

debian_releases=(bookworm trixie sid)

# compile_in_root COMPILER TARGET CMAKE_OPTION...: the compiler is gcc or clang.
compile_in_root() {
    local -A for_cpp=([gcc]=g++ [clang]=clang++)
    in_root "cd /source && rm -rf /build && CC=$1 CXX=${for_cpp[$1]} cmake -B /build -G Ninja \
        --log-level=WARNING -DCMAKE_BUILD_TYPE=None -DPERFATTACH_WERROR=ON \
        ${*:3} && ninja -C /build -k 0 -j $(nproc) $2" | sed '/^\[[0-9/]*\] /d'
}

# The library with the newest GCC, fmt and libbpf, and its BPF programs with the newest clang.
compile_with_newest() {
    make_root sid "${product_packages[@]}"
    copy_checkout "$scratch/root/source"
    compile_in_root gcc perfattach -DBUILD_TESTING=OFF -DCMAKE_CXX_FLAGS=-O2
}

suite_newest() {
    with_scratch compile_with_newest
}

# fetch_fmt FOLDER ARCH VERSION: Debian does not have this version yet.
fetch_fmt() {
    micromamba create --quiet --yes --no-deps --prefix "$PWD/conda" --override-channels \
        --channel conda-forge "fmt=$3"
    cp -a conda/{include,lib} "$1"
}

# compile_in_release RELEASE: the builds that the README's commands leave out, as those make only an
# optimised unity build with GCC.
compile_in_release() {
    local newest_fmt=()
    make_root "$1" "${test_build_packages[@]}"
    copy_checkout "$scratch/root/source"
    if [[ $1 == sid ]]; then
        cp -a "$(cached fetch_fmt "$(host_arch)" 12)" "$scratch/root/fmt"
        newest_fmt=(-DCMAKE_PREFIX_PATH=/fmt)
    fi
    compile_in_root clang all "${newest_fmt[@]}"
    compile_in_root gcc all -DBUILD_TESTING=OFF -DPERFATTACH_UNITY=OFF "${newest_fmt[@]}"
    [[ $1 != sid ]] || in_root 'grep -q ^fmt_DIR:PATH=/fmt/ /build/CMakeCache.txt'
}

# follow_readme RELEASE: for someone who has nothing but a minimal Debian and the source.
follow_readme() {
    make_root "$1" ca-certificates
    copy_checkout "$scratch/root/source"
    # shellcheck disable=SC2016 # The backquotes are Markdown's.
    {
        echo 'sudo() { "$@"; }'
        sed -n '/^```sh$/,/^```$/{/^```/!p}' "$root/README.md"
        echo 'seq 1000000 >FILE && cp docs/examples/count.c .'
        grep -oE '`(./dev run|cc) [^`]*`' "$root/README.md" | tr -d '`'
        echo './a.out && test -s gzip.svg'
    } >"$scratch/root/commands"
    # Packages must not start their services.
    install -m 755 <(printf '#!/bin/sh\nexit 101\n') "$scratch/root/usr/sbin/policy-rc.d"
    in_root 'cd /source && sh -eux /commands'
}

# in_releases FUNCTION RELEASE...
in_releases() {
    local release releases=("${@:2}")
    (($# > 1)) || releases=("${debian_releases[@]}")
    for release in "${releases[@]}"; do
        stage "${1//_/ } $release" with_scratch "$1" "$release"
    done
}

suite_compilers() {
    TEST_THOROUGH=1 suite_native --tests-regex install_subproject
    in_releases compile_in_release "$@"
}

suite_readme() {
    in_releases follow_readme "$@"
}

# The README's test command by a user with no privilege, for whom root has installed the packages.
test_as_user() {
    need "${test_packages[@]}" cargo prometheus zip
    copy_checkout "$scratch/source"
    chown -R nobody "$scratch"
    cd "$scratch/source" || exit
    setpriv --reuid=nobody --regid=nogroup --clear-groups \
        env -i PATH=/usr/bin:/bin HOME="$scratch" ./dev test
}

suite_user() {
    with_scratch test_as_user
}

# fetch_jits FOLDER ARCH: the programs other than Debian's node that write jitdump files.
fetch_jits() {
    fetch_runtime "$1" "$2" dotnet-sdk nodejs pip python=3.14
    "$1/env/bin/python3" -m pip install --quiet wasmtime
}

suite_jits() {
    local env
    need "${test_build_packages[@]}"
    env=$(cached fetch_jits "$(host_arch)" latest)/env
    configure_native
    compile native perfattach-cli
    PATH=$env/bin:$PATH JITS=$env PERFATTACH_TEST_REQUIRE=counting,node,jits \
        run_ctest native --tests-regex '^cli_jitdump'
}

suite_release() {
    (command_lint tidy)
    each suite sanitize threads otlp criterion releases jits runtimes readme newest compilers user portable guest packages soak
}

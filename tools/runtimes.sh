# SPDX-License-Identifier: MIT
# Other releases of CPython and HotSpot than Debian's, from conda-forge, and their benchmark.

known_runtimes=(python=3.{11..14} openjdk={17,20,21,22,23,24,25})
unknown_runtimes=(python=3.{10,15} python-freethreading=3.14 openjdk=11)

# fetch_runtime FOLDER ARCH PACKAGE...: it is moved afterwards, which its scripts do not survive.
fetch_runtime() {
    local options=()
    # A JDK depends only on what its desktop needs.
    [[ $3 != openjdk=* ]] || options=(--no-deps)
    micromamba create --quiet --yes --prefix "$1/env" --override-channels --channel conda-forge \
        "${options[@]}" "${@:3}"
}

test_runtime() {
    local env name=cpython libraries
    env=$(cached fetch_runtime "$(host_arch)" "$1")/env
    libraries=("$env"/lib/libpython3.*.so.1.0)
    export TEST_JDK=$env/lib/jvm TEST_PYTHON=$env/bin/python TEST_LIBPYTHON=${libraries[0]:-}
    [[ $1 != openjdk=* ]] || name='hotspot.*'
    if [[ " ${unknown_runtimes[*]} " == *" $1 "* ]]; then
        export TEST_UNKNOWN_RUNTIME=1 TEST_FILTER='an_unknown_*'
        [[ $name == cpython ]] || name=hotspot TEST_FILTER='*_a_note'
    fi
    PERFATTACH_TEST_REQUIRE=counting,bpf run_ctest native --tests-regex "^$name$"
}

# Its arguments are conda packages, such as python=3.13 or openjdk=21.
suite_runtimes() {
    local package packages=("$@")
    (($# > 0)) || packages=("${known_runtimes[@]}" "${unknown_runtimes[@]}")
    need "${test_packages[@]}"
    configure_native
    compile native test_cpython test_hotspot{,_shares}
    for package in "${packages[@]}"; do
        (stage "runtime $package" test_runtime "$package")
    done
}

# fetch_runtime_peers FOLDER ARCH: the workloads and the other profilers.
fetch_runtime_peers() {
    local profiler=tools.profiler:async-profiler:4.1
    fetch_runtime "$1" "$2" python=3.13 pip
    "$1/env/bin/python" -m pip install --quiet django numpy py-spy
    mvn --quiet dependency:copy -Dartifact=$profiler -DoutputDirectory=.
    unzip -qj async-profiler-*.jar "linux-${2/amd64/x64}/*" -d "$1"
}

# Tells bench_runtimes where those are.
prepare_runtime_benchmark() {
    need default-jdk-headless maven unzip
    BENCH_PEERS=$(cached fetch_runtime_peers "$(host_arch)")
    BENCH_JDK=$(cached fetch_runtime "$(host_arch)" openjdk=21)/env/lib/jvm
    export BENCH_PEERS BENCH_JDK
}

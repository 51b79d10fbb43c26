#!/bin/bash
# SPDX-License-Identifier: MIT
# install.sh CHECK: installs $BUILD outside the checkout, and uses the result as a stranger would.
set -euo pipefail
shopt -s inherit_errexit

examples=$(realpath "$(dirname "$0")/../../docs/examples")
work=$(realpath "$(mktemp -d)")
prefix=$work/prefix
spinners=()
trap '((${#spinners[@]} == 0)) || kill "${spinners[@]}"; rm -rf "$work"' EXIT
cd "$work"

fail() {
    echo "FAILED: $*" >&2
    exit 1
}

expect_equal() {
    [[ $2 == "$3" ]] || fail "$1 is '$2', not '$3'"
}

require_bpf() {
    local capabilities sys_admin=$((1 << 21)) perfmon_and_bpf=$((3 << 38))
    capabilities=0x$(awk '$1 == "CapEff:" { print $2 }' /proc/self/status)
    if ! ((capabilities & sys_admin || (capabilities & perfmon_and_bpf) == perfmon_and_bpf)); then
        echo "SKIPPED: the examples were built, but running them needs CAP_PERFMON and CAP_BPF"
        exit 77
    fi
}

# run_examples FOLDER
run_examples() {
    require_bpf
    local output cpu cpus=() pages=$((1000 * 4096 / $(getconf PAGESIZE)))

    output=$("$1/count")
    echo "$output"
    [[ $output =~ ^[1-9][0-9]*\ ns,\ ([0-9]+)\ page\ faults$ ]] || fail "count gave no counts"
    # The first page may be shared with data that is already in use.
    ((BASH_REMATCH[1] >= pages - 1 && BASH_REMATCH[1] <= pages + 20)) ||
        fail "count touches $pages pages"

    "$1/meter" | grep -E '^[1-9][0-9]+ ns in /$' || fail "meter gave no time for the root cgroup"

    output=$("$1/profile")
    [[ $output == *'<svg'*main*work*'</svg>' ]] || fail "profile drew no flame graph of its work"

    output=$("$1/labels")
    [[ $output == *'"/cart"'* && $output == *'"/search"'* ]] || fail "labels lacks an endpoint"

    "$examples/../../tests/install/agent.sh" "$1/agent" || fail "the agent named no stack"

    clang -target bpf -O2 -g -Wall -Werror -idirafter "/usr/include/$("$CC" -print-multiarch)" \
        -c "$examples/attach.bpf.c"
    # An idle virtual CPU may miss its timer, so keep busy each CPU that this test may use.
    while read -r cpu; do
        taskset -c "$cpu" true 2>/dev/null || continue
        taskset -c "$cpu" timeout 60 sh -c 'while :; do :; done' &
        spinners+=($!)
        cpus+=("$cpu")
    done < <(lscpu --online --parse=cpu | grep -v '^#')
    ((${#cpus[@]} > 0)) || fail "found no CPU"

    output=$("$1/attach" attach.bpf.o)
    echo "$output"
    [[ $output =~ ^([0-9]+)\ ms\ on\ all\ CPUs,\ [1-9][0-9]*\ context ]] || fail "attach gave no counts"
    ((BASH_REMATCH[1] >= ${#cpus[@]} * 990)) || fail "the clock did not run for a second on each CPU"
    for cpu in "${cpus[@]}"; do
        grep -q "^CPU $cpu: [1-9][0-9]\+ firings$" <<<"$output" || fail "too few firings on CPU $cpu"
    done
}

check_abi() {
    local dynamic declared exported
    dynamic=$(readelf --dynamic "$library")
    grep -q 'SONAME.*\[libperfattach\.so\.0\]' <<<"$dynamic" || fail "wrong SONAME"
    grep -q 'FLAGS_1.*NODELETE' <<<"$dynamic" || fail "not linked with -z nodelete"
    ! grep -E 'RPATH|RUNPATH' <<<"$dynamic" || fail "the library has a search path"

    # The umbrella header must reach every function, so it alone is read.
    declared=$("$CC" -E -P -I"$prefix/include" "$prefix/include/perfattach/perfattach.h" |
        grep -oE '\b(perf_set|perfattach)_[a-z0-9_]+ *\(' | tr -d ' (' | sort)
    # Absolute symbols (A) are the names of the version nodes.
    exported=$(nm --dynamic --defined-only "$library" | awk '$2 != "A" { print $3 }')
    ! grep -v @@ <<<"$exported" || fail "these exports have no version"
    diff <(echo "$declared") <(cut -d@ -f1 <<<"$exported" | sort) ||
        fail "the headers (<) and the exports (>) differ"
}

check_command() {
    local loaded
    loaded=$(ldd "$prefix/bin/perfattach" | awk '$1 == "libperfattach.so.0" { print $3 }')
    expect_equal "the library that the command loads" "$(realpath "$loaded")" "$(realpath "$library")"
    [[ $("$prefix/bin/perfattach" --version) == *"$VERSION"* ]] || fail "wrong --version"
    [[ $("$prefix/bin/perfattach" list) == *task-clock* ]] || fail "list lacks task-clock"
}

check_pkg_config() {
    export PKG_CONFIG_PATH=$libdir/pkgconfig LD_LIBRARY_PATH=$libdir
    expect_equal "the version" "$(pkg-config --modversion perfattach)" "$VERSION"
    expect_equal "the prefix" "$(pkg-config --variable=prefix perfattach)" "$prefix"
    local example flags strict=(-std=gnu99 -Wall -Wextra -Werror)
    read -ra flags < <(pkg-config --cflags --libs perfattach)
    for example in count labels meter profile region; do
        "$CC" "${strict[@]}" -o $example "$examples/$example.c" "${flags[@]}"
    done
    read -ra flags < <(pkg-config --cflags --libs perfattach libbpf)
    for example in agent attach; do
        "$CC" "${strict[@]}" -o $example "$examples/$example.c" "${flags[@]}"
    done
    run_examples .
}

check_find_package() {
    cmake -S "$examples" -B examples -G Ninja -DCMAKE_PREFIX_PATH="$prefix" >/dev/null
    grep -q "^perfattach_DIR:PATH=$prefix/" examples/CMakeCache.txt || fail "found another install"
    cmake --build examples
    run_examples examples
}

# The README shows an example from its first #include on, so what is run above is what is read there.
check_readme() {
    # shellcheck disable=SC2016 # The backquotes are Markdown's.
    diff <(sed -n '/^```c$/,/^```$/{/^```/!p}' "$examples/../../README.md") \
        <(sed -n '/^#include/,$p' "$examples/count.c") || fail "the README's C differs from count.c"
}

# A packager installs below DESTDIR, and no installed text may name that folder or the checkout.
check_staging() {
    DESTDIR=$work/stage cmake --install "$BUILD" --prefix /opt/perfattach >/dev/null
    expect_equal "the staged prefix" \
        "$(pkg-config --variable=prefix "$(find stage -name perfattach.pc)")" /opt/perfattach
    ! grep -rIlF -e "$work" -e "$BUILD" -e "${examples%/docs/examples}/" stage ||
        fail "these files name a folder of the build"
}

# A parent with a test of its own and no build type. Building takes a minute, so only
# TEST_THOROUGH=1 does.
check_subproject() {
    local way source=${examples%/docs/examples}
    for way in "add_subdirectory(\"$source\" perfattach)" \
        "FetchContent_Declare(perfattach SOURCE_DIR \"$source\")
        FetchContent_MakeAvailable(perfattach)"; do
        rm -rf parent
        mkdir parent
        cat >parent/CMakeLists.txt <<END
cmake_minimum_required(VERSION 3.22)
project(parent C)
include(CTest)
include(FetchContent)
$way
add_executable(count "$examples/count.c")
target_link_libraries(count perfattach::perfattach)
add_test(NAME own COMMAND count)
END
        env -u CMAKE_BUILD_TYPE -u CFLAGS cmake -S parent -B parent/build -G Ninja >/dev/null
        grep -qx 'CMAKE_BUILD_TYPE:STRING=' parent/build/CMakeCache.txt || fail "it set the build type"
        expect_equal "the parent's tests" "$(ctest --test-dir parent/build -N | tail -n 1)" "Total Tests: 1"
        [[ ! -e parent/build/compile_commands.json ]] || fail "it exported the compile commands"
        ninja -C parent/build -t commands count | grep -F count.c >count-steps
        ! grep -E ' -(W[a-km-z]|O|std=|D)' count-steps || fail "these flags reached the parent's program"
        grep -q 'libperfattach[.]so' count-steps || fail "the parent's program does not link the library"
    done
    if [[ ${TEST_THOROUGH:-} ]]; then
        cmake --build parent/build
        ctest --test-dir parent/build --output-on-failure
    fi
}

unset LD_LIBRARY_PATH DESTDIR
# People type relative prefixes, and give them only at this step.
cmake --install "$BUILD" --prefix prefix >/dev/null
library=$(find "$prefix" -name libperfattach.so.0)
libdir=$(dirname "$library")
"check_$1"

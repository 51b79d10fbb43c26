#!/bin/bash
# SPDX-License-Identifier: MIT
# guard.sh CHECK LIBRARY: compares the library and its headers with what was released.
# guard.sh record LIBRARY: makes them the baseline, if they only add to it.
set -euo pipefail
shopt -s inherit_errexit

here=$(realpath "$(dirname "$0")")
headers=$(realpath "$here/../../include")
library=$(realpath "$2")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

fail() {
    echo "FAILED: $*" >&2
    exit 1
}

# Another major version of abigail cannot read the baseline.
if [[ $1 != headers && $(abidw --version 2>&1) != *' 2.'* || $(uname -m) != x86_64 ]]; then
    echo "SKIPPED: it needs abigail-tools 2, and x86-64, which the baseline describes"
    exit 77
fi

describe_library() {
    abidw --headers-dir "$headers" --drop-private-types --exported-interfaces-only \
        --drop-undefined-syms --no-corpus-path --no-comp-dir-path --no-elf-needed --short-locs \
        --no-show-locs --no-parameter-names --type-id-style hash "$1"
}

# keeps_library BASELINE: status 4 is a change, and 8 one that abidiff is sure is incompatible.
keeps_library() {
    describe_library "$library" >"$work/now.abi"
    grep -q "<class-decl name='perf_set_opts' .*size-in-bits" "$work/now.abi" ||
        fail "$library has no debug information"
    abidiff --no-default-suppression --no-added-syms --suppressions "$here/growth.abignore" \
        "$1" "$work/now.abi"
}

# describe_headers FOLDER: the value of each constant, and the place and type of each member. The
# calls take constants as plain integers, so abidiff never sees them.
describe_headers() {
    local header=$1/perfattach/perfattach.h
    clang -I"$1" -dM -E "$header" | sed -n 's/^#define \(PERF[A-Z_]* ..*\)/\1/p' | sort
    clang -I"$1" -fsyntax-only -Xclang -ast-dump=json "$header" | jq -r '
        .inner[] | select(.name // "" | startswith("perf")) | .name as $type
        | select(.kind == "EnumDecl" or .kind == "RecordDecl")
        | [.inner[]? | select(.kind == "EnumConstantDecl" or .kind == "FieldDecl")] | to_entries[]
        | if .value.kind == "FieldDecl" then "\($type)[\(.key)] \(.value.type.qualType) \(.value.name)"
          else "\(.value.name) \(first(.value | .. | select(.kind? == "ConstantExpr")).value)" end'
}

# keeps_headers FOLDER: every line of the baseline must still be true.
keeps_headers() {
    describe_headers "$1" >"$work/now.txt"
    ! grep -vxFf "$work/now.txt" "$here/headers.txt"
}

check_library() {
    keeps_library "$here/libperfattach.abi" || fail "the library breaks its ABI; see docs/abi.md"
}

check_headers() {
    keeps_headers "$headers" || fail "the headers no longer say the above; see docs/abi.md"
}

# verdict_on_edit FILE SED_SCRIPT: edits a copy of the headers, and gives both guards' verdict.
verdict_on_edit() {
    local edited=$work/include verdict=kept
    rm -rf "$edited"
    cp -r "$headers" "$edited"
    sed -i "$2" "$edited/perfattach/$1"
    ! cmp -s {"$edited","$headers"}/perfattach/"$1" || fail "'$2' changes nothing"
    build_stubs "$edited"
    keeps_library "$work/stubs.abi" >/dev/null || verdict=broken
    keeps_headers "$edited" >/dev/null || verdict=broken
    echo $verdict
}

# build_stubs FOLDER: makes $library one with those headers' functions, which takes a moment and not
# a minute.
build_stubs() {
    library=$work/libstubs.so
    cc -E -P -I"$1" "$1/perfattach/perfattach.h" | grep -v '^#' | tr '\n' ' ' |
        sed -E 's/(\bperf[a-z_]+\([^;]*\));/\1 {}/g' >"$work/stubs.c"
    cc -g -shared -fPIC -o "$library" "$work/stubs.c"
}

expect() {
    [[ $(verdict_on_edit "$2" "$3") == "$1" ]] || fail "'$3' should leave the ABI $1"
}

check_catches_breaks() {
    describe_library() { abidw "$1"; }
    build_stubs "$headers"
    describe_library "$library" >"$work/stubs.abi"
    expect kept set.h 's/^void perf_set_close.*/& void perf_set_pause(struct perf_set *set);/'
    expect kept set.h 's/const char \*filter;/& uint64_t more;/'
    expect kept set.h 's/PERF_SET_SCOPE_CGROUP = 3/&, PERF_SET_SCOPE_USER = 4/'
    expect broken set.h '/^void perf_set_close/d'
    expect broken attach.h 's/int program_fd,/long program_fd,/'
    expect broken set.h 's/uint64_t sample_hz;/uint64_t more; &/'
    expect broken set.h 's/uint64_t sample_period;/double sample_period; uint64_t more;/'
    expect broken set.h 's/PERF_SET_SCOPE_CGROUP = 3/PERF_SET_SCOPE_CGROUP = 4/'
    expect broken count.h 's/0xffffffffU/0xffffU/'
    expect broken error.h 's/uint64_t reserved\[6\];/& uint64_t more;/'
}

check_record() {
    check_library
    check_headers
    mv "$work/now.abi" "$here/libperfattach.abi"
    mv "$work/now.txt" "$here/headers.txt"
}

"check_$1"

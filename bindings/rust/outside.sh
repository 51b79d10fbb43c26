#!/bin/bash
# SPDX-License-Identifier: MIT
# Makes a new crate of the manual's first sample, which gets the binding from a git URL. It is built
# with no library available, and run without and then with the library. Then it is linked through
# pkg-config.
# Usage: outside.sh LIBDIR
set -euo pipefail

libdir=$1
root=$(realpath "$(dirname "$0")/../..")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
export CARGO_HOME=$work/cargo CARGO_TARGET_DIR=$work/target
unset LD_LIBRARY_PATH PKG_CONFIG_PATH
app=$work/target/debug/app

fail() {
    echo "outside.sh: $*" >&2
    exit 1
}

# fails_with TEXT COMMAND...
fails_with() {
    local output
    ! output=$("${@:2}" 2>&1) || fail "${*:2} succeeded"
    [[ $output == *"$1"* && $output != *panicked* ]] || fail "${*:2} did not say '$1', but: $output"
}

runs_with_library() {
    LD_LIBRARY_PATH=$libdir "$app" | grep -E '^[1-9][0-9]* ns, [1-9][0-9]* page faults$' ||
        fail "the sample printed no counts"
}

# The repository as it stands, so that changes are tested before they are committed.
git init --quiet --bare repository.git
git=(git --git-dir "$work/repository.git" -C "$root" --work-tree . -c user.name=test -c user.email=)
"${git[@]}" add --all
"${git[@]}" commit --quiet --no-gpg-sign --no-verify --message 'The working tree'

cargo new --quiet --vcs none app
cd app
sed -n "/^cargo add /s|/path/to/the/clone|$work/repository.git --quiet|p" "$root/docs/rust.md" | sh -e
# shellcheck disable=SC2016 # The backquotes are Markdown's.
sed -n '/^```rust$/,/^```$/{/^```$/q;/^```/!p}' "$root/docs/rust.md" >src/main.rs

PKG_CONFIG=false cargo build --quiet
if [[ $(/sbin/ldconfig -p) != *libperfattach.so.0* ]]; then
    fails_with "install libperfattach" "$app"
else
    [[ ! ${CI:-} ]] || fail "CI may not have libperfattach installed"
    echo "skipping the run without the library: it is installed on this machine" >&2
fi
runs_with_library

linked=(cargo build --quiet --features perfattach/pkg-config)
PKG_CONFIG_LIBDIR=$work fails_with "pkg-config does not find perfattach" "${linked[@]}"
PKG_CONFIG_PATH=$libdir/pkgconfig "${linked[@]}"
[[ $(readelf --dynamic "$app") == *'[libperfattach.so.0]'* ]] || fail "the library is not linked"
[[ $(nm --dynamic --undefined-only "$app" | grep -o 'perf[a-z_]*') == perfattach_version ]] ||
    fail "the linked program would not start with an older library"
runs_with_library

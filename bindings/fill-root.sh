#!/bin/bash
# SPDX-License-Identifier: MIT
# Copies libraries and programs, and all that they link, into a container's root. See docs/go.md.
set -euo pipefail

die() {
    echo "${0##*/}: $*" >&2
    exit 1
}

(($# >= 2)) || die "usage: ${0##*/} ROOT FILE..."
target=$1
shift

needs=
for file; do
    [[ -f $file ]] || die "$file is no file"
    needs+=$(LC_ALL=C ldd -- "$(realpath -- "$file")" 2>/dev/null)$'\n' ||
        die "$file is no dynamically linked program or library of this machine"
done
missing=$(sed -n 's/^\t\(.*\) => not found$/\1/p' <<<"$needs" | sort -u | xargs)
[[ ! $missing ]] || die "cannot find $missing; install it, or name its folder in LD_LIBRARY_PATH"

# The root has no ld.so.cache, and the loader searches libc's folder without one.
libraries=$(sed -n 's|^\tlibc\.so\.6 => \(.*\)/libc\.so\.6 (.*|\1|p' <<<"$needs" | sed -n 1p)
[[ $libraries ]] || die "none of the files links glibc"

copy() {
    install -D -m 755 -T -- "$1" "$target/$2"
}

for file; do
    name=${file##*/}
    if [[ $name == *.so?(.*) ]]; then
        # The loader looks for a library by its SONAME.
        soname=$(LC_ALL=C readelf --dynamic -- "$file" | sed -n 's/.*(SONAME).*\[\(.*\)\]$/\1/p')
        copy "$file" "$libraries/${soname:-$name}"
    else
        copy "$file" "$name"
    fi
done

sed -n 's/^\t\(.*\) (0x[0-9a-f]*)$/\1/p' <<<"$needs" | sort -u | while read -r need; do
    name=${need%% => *} path=${need##* => }
    if [[ $name == /* ]]; then
        copy "$path" "$name" # The loader, which programs name by its whole path.
    elif [[ $need == *' => '* ]]; then
        copy "$path" "$libraries/$name"
    fi
done

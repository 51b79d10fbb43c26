# SPDX-License-Identifier: MIT
# The Debian packages that each job needs.

# Libraries have their own lists, as a cross build also needs them for the other architecture.
product_libraries=(libbpf-dev libelf-dev libfmt-dev libpfm4-dev libcli11-dev nlohmann-json3-dev)
product_libraries+=(libdw-dev libiberty-dev liblzma-dev libprotozero-dev libzstd-dev zlib1g-dev)
test_libraries=(libcmocka-dev libssl-dev ripgrep) # the last two for their CFI

product_packages=(g++ clang bpftool cmake make ninja-build pkgconf ccache "${product_libraries[@]}")
test_build_packages=("${product_packages[@]}" jq "${test_libraries[@]}")
test_packages=("${test_build_packages[@]}" linux-perf xz-utils chromium golang-go rustc lld dwz)
test_packages+=(abigail-tools bsdutils bsdextrautils btrfs-progs musl-tools)
test_packages+=(default-jdk-headless libpython3-dev python3)
fuzz_packages=(clang-19 libclang-rt-19-dev)
bench_packages=("${test_build_packages[@]}" libbenchmark-dev libpapi-dev linux-perf)

# need PACKAGE...: names the packages that are missing, and installs them.
need() {
    if ! command -v apt-get >/dev/null; then
        say "without apt, install your system's equivalents of these Debian packages: $*"
        return
    fi
    local installed missing as_root=(env DEBIAN_FRONTEND=noninteractive)
    # shellcheck disable=SC2016 # The fields are dpkg's.
    installed=$(dpkg-query -Wf '${db:Status-Status} ${Package}\n' | sed -n 's/^installed //p')
    mapfile -t missing < <(printf '%s\n' "$@" | sort -u | grep -vxFf <(echo "$installed"))
    ((${#missing[@]} > 0)) || return 0

    say "installing with apt-get: ${missing[*]}"
    if ((EUID != 0)); then
        command -v sudo >/dev/null || die "there is no sudo; install them as root, and run again"
        as_root=(sudo "${as_root[@]}")
    fi
    {
        # Concurrent jobs install one at a time.
        flock 9
        "${as_root[@]}" apt-get -qq update || say "some package lists are stale; trying anyway"
        "${as_root[@]}" apt-get -qq -o DPkg::Lock::Timeout=300 -o Dpkg::Use-Pty=0 \
            install --no-install-recommends "${missing[@]}"
    } 9<"$root/tools/packages.sh" </dev/null >&2
}

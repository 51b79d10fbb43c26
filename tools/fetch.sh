# SPDX-License-Identifier: MIT
# Kernels, busybox, sysroots and sources. They come from this machine's own apt mirror through a
# private apt state, so nothing is installed and no privilege is needed.

kernels=(5.10 6.1 6.12)
# Where a kernel comes from if this machine's own release lacks it.
declare -A release_of_kernel=([5.10]=bullseye [6.1]=bookworm [6.12]=trixie)

# Debian's name for each architecture, and the compiler's.
declare -A processors=([amd64]=x86_64 [arm64]=aarch64 [i386]=i686 [s390x]=s390x)

host_arch() {
    dpkg --print-architecture
}

host_release() {
    sed -n 's/^VERSION_CODENAME=//p' /etc/os-release
}

# Where this machine gets Debian's main archive from.
debian_mirror() {
    # shellcheck disable=SC2016 # The field is apt's.
    apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p | grep . ||
        die "this needs Debian's archive among apt's sources; then run apt-get update"
}

# cached FUNCTION ARCH ITEM...: fills a cache directory once with FUNCTION FOLDER ARCH ITEM..., and
# prints its path. FUNCTION runs in an empty directory, where apt.conf describes a machine of ARCH
# with nothing installed.
cached() {
    local folder
    folder=$cache/$(host_release)/$2-${1#fetch_}-$(cksum <<<"$*" | cut -d' ' -f1)
    mkdir -p "${folder%/*}"
    (
        flock 9
        [[ ! -d $folder ]] || exit 0
        rm -rf "$folder.partial"
        mkdir -p "$folder.partial"/{result,lists/partial,archives/partial}
        cd "$folder.partial" || exit
        start_private_apt "$2"
        stage "fetching ${1#fetch_} for ${*:2}" "$1" "$PWD/result" "${@:2}"
        mv result "$folder"
        rm -rf "$folder.partial"
    ) 9>"$folder.lock" </dev/null >&2
    echo "$folder"
}

start_private_apt() {
    touch status
    cat >apt.conf <<END
#clear APT::Architectures;
#clear APT::Update;
APT { Architecture "$1"; Architectures { "$1"; }; Install-Recommends "false"; };
APT::Sandbox::User "$(id -un)";
Dir { State "$PWD"; State::status "$PWD/status"; Cache "$PWD"; Cache::pkgcache "pkgcache.bin"; };
END
    apt-get -c apt.conf -qq update || say "some sources have nothing for $1; trying the others"
}

# use_releases TYPE RELEASE...: from now on the private apt has only these, as deb or as deb-src.
use_releases() {
    local release mirror
    mirror=$(debian_mirror)
    for release in "${@:2}"; do
        echo "$1 [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $release main"
    done >sources.list
    echo "Dir::Etc { SourceList \"$PWD/sources.list\"; SourceParts \"-\"; };" >>apt.conf
    apt-get -c apt.conf -qq update
}

# unpack PACKAGE_FILE FOLDER [PATTERN]
unpack() {
    dpkg-deb --fsys-tarfile "$1" | tar -xC "$2" --keep-directory-symlink --wildcards "${@:3}"
}

# kernel_package ARCH SERIES: the meta-package of a release's default series has no number in its
# name, and that of a later series does.
kernel_package() {
    apt-cache -c apt.conf depends linux-image-{"$2"-,}cloud-"$1" |
        awk -v name="linux-image-$2." '/Depends:/ && index($2, name) == 1 { found = $2 }
            END { print found }'
}

# fetch_kernel FOLDER ARCH SERIES: fetches vmlinuz, and brd.ko, the RAM disk driver, as a module for
# tests to load.
fetch_kernel() {
    [[ $(kernel_package "$2" "$3") ]] || use_releases deb "${release_of_kernel[$3]}"
    apt-get -c apt.conf -qq download "$(kernel_package "$2" "$3")"
    unpack linux-image-*.deb . './boot/vmlinuz-*' '*/block/brd.ko*'
    mv boot/vmlinuz-* "$1/vmlinuz"
    find . -name brd.ko.xz -exec unxz {} +
    find . -name brd.ko -exec mv {} "$1" \; -quit
}

# fetch_busybox FOLDER ARCH
fetch_busybox() {
    apt-get -c apt.conf -qq download busybox-static
    unpack busybox-static_*.deb . '*/bin/busybox'
    find . -name busybox -type f -exec mv {} "$1" \; -quit
}

# fetch_sysroot FOLDER ARCH PACKAGE...
fetch_sysroot() {
    local folder=$1 package link
    apt-get -c apt.conf -qq install --download-only "${@:3}"
    mkdir -p "$folder"/usr/lib{,64}
    ln -s usr/lib usr/lib64 "$folder"
    for package in archives/*.deb; do
        unpack "$package" "$folder"
    done
    # An absolute link would lead out of the sysroot, to this machine's own library.
    find "$folder/usr" -lname '/*' | while read -r link; do
        ln -sfnr "$folder$(readlink "$link")" "$link"
    done
}

# sysroot ARCH: prints the root directory of the libraries for ARCH.
sysroot() {
    if [[ $1 != "$(host_arch)" ]]; then
        cached fetch_sysroot "$1" "${product_libraries[@]}" "${test_libraries[@]}"
    fi
}

# SPDX-License-Identifier: MIT
# Kernels, busybox and sysroots for guests. They come from this machine's own apt sources through a
# private apt state, so nothing is installed and no privilege is needed.

kernels=(6.1 6.12)

# Debian's name for each architecture, and the compiler's.
declare -A processors=([amd64]=x86_64 [arm64]=aarch64 [i386]=i686 [s390x]=s390x)

host_arch() {
    dpkg --print-architecture
}

host_release() {
    sed -n 's/^VERSION_CODENAME=//p' /etc/os-release
}

# cached FUNCTION ARCH ITEM...: prints the folder that FUNCTION FOLDER ARCH ITEM... once filled.
# It runs in an empty folder, where apt.conf describes a machine of ARCH with nothing installed.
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
        stage "fetching for $2: ${*:3}" "$1" "$PWD/result" "${@:2}"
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

# unpack PACKAGE_FILE FOLDER [PATTERN]
unpack() {
    dpkg-deb --fsys-tarfile "$1" | tar -xC "$2" --keep-directory-symlink --wildcards "${@:3}"
}

# fetch_kernels FOLDER ARCH SERIES...: gives busybox, and for each series on offer vmlinuz-SERIES and
# brd-SERIES.ko, the RAM disk driver, as a module for tests to load.
fetch_kernels() {
    local folder=$1 arch=$2 series package
    apt-get -c apt.conf -qq download busybox-static
    unpack busybox-static_*.deb . '*/bin/busybox'
    find . -name busybox -type f -exec mv {} "$folder" \; -quit
    for series in "${@:3}"; do
        # A release's own series has the plain meta-package, and a later one has its number.
        package=$(apt-cache -c apt.conf depends linux-image-{"$series"-,}cloud-"$arch" |
            awk -v name="linux-image-$series." '/Depends:/ && index($2, name) == 1 { found = $2 }
                END { print found }')
        if [[ $package ]]; then
            apt-get -c apt.conf -qq download "$package"
            unpack "$package"_*.deb . './boot/vmlinuz-*' '*/block/brd.ko*'
            mv boot/vmlinuz-* "$folder/vmlinuz-$series"
            find . -name brd.ko.xz -exec unxz {} +
            find . -name brd.ko -exec mv {} "$folder/brd-$series.ko" \;
        fi
    done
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

boot_files() {
    cached fetch_kernels "$1" "${kernels[@]}"
}

# sysroot ARCH: prints the root below which the libraries for ARCH are.
sysroot() {
    if [[ $1 != "$(host_arch)" ]]; then
        cached fetch_sysroot "$1" "${product_libraries[@]}" "${test_libraries[@]}"
    fi
}

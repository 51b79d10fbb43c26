# The portable build: the library with all that it needs built in, for glibc 2.28 or for musl.
# tools/portable-libraries.sh fills the sysroot that it is built against.

portable_folder=$builds/portable
portable_packages=(clang-19 libclang-rt-19-dev lld-19 binutils bpftool cmake make ninja-build pkgconf)
portable_packages+=(dpkg-dev debian-archive-keyring bzip2 xz-utils patch m4 python3 ca-certificates)

# Debian's source packages. A release is named for each, so that every machine builds the same.
portable_sources=(elfutils/trixie fmtlib/trixie libbpf/trixie libiberty/trixie llvm-toolchain-19/trixie
    nlohmann-json3/trixie protozero/trixie xz-utils/trixie libzstd/trixie zlib/trixie
    cli11/bookworm libpfm4/bookworm)
lgpl_sources=(elfutils libiberty)

# fetch_sources FOLDER ARCH PACKAGE/RELEASE...: fetches each package into a directory of its name.
fetch_sources() {
    local source apt=$PWD/apt.conf
    use_releases deb-src bookworm trixie
    for source in "${@:3}"; do
        mkdir "$1/${source%/*}"
        (cd "$1/${source%/*}" && apt-get -c "$apt" -qq source --download-only --only-source "$source")
    done
}

# fetch_kernel_headers FOLDER ARCH
fetch_kernel_headers() {
    use_releases deb trixie
    apt-get -c apt.conf -qq download linux-libc-dev
    unpack linux-libc-dev_*.deb .
    cp -rL usr/include/{linux,asm-generic,"${processors[$2]}"-linux-gnu/asm} "$1"
}

# fetch_glibc FOLDER ARCH: Debian no longer serves one this old.
fetch_glibc() {
    local -A platforms=([amd64]=64 [arm64]=aarch64)
    command -v micromamba >/dev/null || die "glibc 2.28 comes from conda-forge; install micromamba"
    micromamba create --quiet --yes --no-deps --prefix "$PWD/conda" --override-channels \
        --channel conda-forge "sysroot_linux-${platforms[$2]}=2.28"
    cp -a conda/*/sysroot/. "$1"
    mv "$1/usr/share/licenses/glibc" "$1/licence"
}

# fetch_musl FOLDER ARCH
fetch_musl() {
    local triple=${processors[$2]}-linux-musl
    use_releases deb trixie
    apt-get -c apt.conf -qq download musl musl-dev
    unpack musl_*.deb .
    unpack musl-dev_*.deb .
    mkdir "$1"/{usr,licence}
    cp -rL "usr/include/$triple" "$1/usr/include"
    cp -rL "usr/lib/$triple" "$1/usr/lib"
    cp usr/share/doc/musl/copyright "$1/licence"
}

# unpack_package NAME PACKAGES_FOLDER: keeps an existing source tree, so that a modified library can
# be built in.
unpack_package() {
    local folder=$portable_folder/sources/$1
    [[ ! -d $folder ]] || return 0
    rm -rf "$folder.partial"
    mkdir -p "${folder%/*}"
    if [[ $1 == llvm-* ]]; then
        # The rest is 2 GB of compilers.
        mkdir "$folder.partial"
        tar -xf "$2/$1"/*.orig.tar.xz -C "$folder.partial" --strip-components=1 --exclude=test \
            --wildcards --no-wildcards-match-slash \
            '*/'{cmake,libcxx,libcxxabi,libunwind,llvm/cmake,runtimes}
    else
        dpkg-source --no-check --no-copy -x "$2/$1"/*.dsc "$folder.partial" >/dev/null
    fi
    mv "$folder.partial" "$folder"
}

# The build keeps its own copy, so that the packages that it distributes are those that it unpacked.
source_packages() {
    local fetched name folder=$portable_folder/packages
    for name in "${portable_sources[@]%/*}"; do
        [[ ! -d $folder/$name ]] || continue
        fetched=$(cached fetch_sources "$(host_arch)" "${portable_sources[@]}")
        mkdir -p "$folder"
        cp -rT "$fetched/$name" "$folder/partial"
        mv "$folder/partial" "$folder/$name"
    done
    echo "$folder"
}

# install_licences LIBC PREFIX
install_licences() {
    local name packages licences=$2/share/licenses sources=$portable_folder/sources
    packages=$(source_packages)
    mkdir -p "$licences/libperfattach"
    cp "$root/LICENSE" "$licences/libperfattach"
    cp -r "$portable_folder/sysroot-$1/licence" "$licences/$1"
    cp "$root/docs/relinking.md" "$licences/README.md"
    for name in "${portable_sources[@]%/*}"; do
        mkdir "$licences/$name"
        sed -n 's/^Version: //p;T;q' "$packages/$name"/*.dsc >"$licences/$name/version"
        # Debian's summary says which licence covers which file.
        find "$sources/$name" -maxdepth 2 \( -path '*/debian/copyright' -o -path '*/libcxx/LICENSE.TXT' \
            -o -path "$sources/$name/COPYING*" -o -path "$sources/$name/LICENSE*" \
            -o -name COPYING.LIB \) -type f -exec cp -t "$licences/$name" {} +
    done
    for name in "${lgpl_sources[@]}"; do
        cp -r "$packages/$name" "$licences/$name/source"
    done
}

command_portable() {
    choose "C library" "${1:-}" $'glibc\nmusl'
    [[ $(host_arch) == @(amd64|arm64) ]] || die "the portable build needs x86-64 or arm64"
    # The dependencies' makefiles would split the path at spaces.
    [[ $builds != *[[:space:]]* ]] || die "$builds has a space; set PERFATTACH_BUILD to another folder"
    local prefix=$portable_folder/$1 sysroot=$portable_folder/sysroot-$1 archives name packages
    need "${portable_packages[@]}"
    packages=$(source_packages)
    for name in "${portable_sources[@]%/*}"; do
        unpack_package "$name" "$packages"
    done
    make_sysroot "$1"
    archives=("$sysroot"/usr/lib/lib{bpf,elf,fmt,iberty,lzma,pfm,z,zstd,c++,unwind}.a)
    archives+=("$("$sysroot/bin/cc" --print-libgcc-file-name)")
    configure "portable/build-$1" --toolchain "$sysroot/toolchain.cmake" -DCMAKE_BUILD_TYPE=None \
        -DBPF_CLANG=clang-19 -DCMAKE_STRIP=strip -DBUILD_TESTING=OFF -DCMAKE_INSTALL_LIBDIR=lib -DPERFATTACH_LIBPFM=ON \
        -DPERFATTACH_WERROR=ON -DPERFATTACH_ARCHIVES="$(IFS=';' && echo "${archives[*]}")"
    compile "portable/build-$1"
    rm -rf "$prefix"
    cmake --install "$portable_folder/build-$1" --prefix "$prefix" --strip >/dev/null
    install_licences "$1" "$prefix"
    echo "$prefix"
}

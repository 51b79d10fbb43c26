# SPDX-License-Identifier: MIT
# CMake builds, each in a directory of its own below $builds.

# Lets builds with the same flags share objects, whatever directory they are in.
ccache_settings=(CCACHE_BASEDIR="$root" CCACHE_NOHASHDIR=1)

# configure NAME CMAKE_OPTION...: sets up the build NAME, unless it already has these options.
configure() {
    local folder=$builds/$1 options=("${@:2}")
    if command -v ccache >/dev/null; then
        options+=(-DCMAKE_{C,CXX}_COMPILER_LAUNCHER=ccache)
    fi
    if [[ -f $folder/dev-options && $(<"$folder/dev-options") == "$root ${options[*]}" ]]; then
        return
    fi
    rm -rf "$folder"/{dev-options,CMakeCache.txt,CMakeFiles}
    cmake -S "$root" -B "$folder" -G Ninja --log-level=WARNING "${options[@]}" </dev/null >&2
    echo "$root ${options[*]}" >"$folder/dev-options"
}

# configure_checked NAME FLAGS CMAKE_OPTION...: a build with tests, where warnings are errors.
configure_checked() {
    configure "$1" -DCMAKE_BUILD_TYPE=None -DCMAKE_{C,CXX}_FLAGS="$2 -g1" -DPERFATTACH_WERROR=ON \
        "${@:3}"
}

# configure_for ARCH CONFIGURE_FUNCTION NAME ARGUMENT...: configures a cross build.
configure_for() {
    local folder
    folder=$(sysroot "$1")
    "${@:2}" --toolchain "$root/cmake/cross.cmake" -DCROSS_PROCESSOR="${processors[$1]}" \
        -DCMAKE_SYSROOT="$folder"
}

# compile NAME [NINJA_ARGUMENT...]: builds all of the build NAME, or some targets.
compile() {
    local folder=$builds/$1
    if [[ $(ninja -C "$folder" -n "${@:2}") != *"no work to do"* ]]; then
        (cd "$folder" && stage "build $1" env "${ccache_settings[@]}" ninja -j "$(nproc)" "${@:2}")
    fi </dev/null >&2
}

command_run() {
    need "${product_packages[@]}"
    configure release -DBUILD_TESTING=OFF
    compile release
    exec "$builds/release/bin/perfattach" "$@"
}

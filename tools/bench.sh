# SPDX-License-Identifier: MIT
# The benchmarks: tests/bench/NAME.bench.cpp runs on this machine, tests/bench/NAME.guest.c runs in
# the guest that counts instructions exactly, and a function benchmark_NAME runs a custom benchmark.

benchmark_guest=exact-6.12

benchmarks() {
    local source
    for source in "$root"/tests/bench/*.{bench.cpp,guest.c}; do
        basename "${source%.*.*}"
    done
    defined benchmark
}

# Benchmarks use the build type that ships, with nothing added.
bench_options=(-DPERFATTACH_BENCHMARKS=ON -DCMAKE_BUILD_TYPE=RelWithDebInfo)

run_benchmark() {
    local name=$1 build
    if [[ -f $root/tests/bench/$name.bench.cpp ]]; then
        need "${bench_packages[@]}"
        [[ $name != wall ]] || need redis-server libbpf-tools
        [[ $name != runtimes ]] || prepare_runtime_benchmark
        [[ $name != profiler ]] || prepare_profiler_benchmark
        configure bench "${bench_options[@]}"
        compile bench "bench_$name"
        # A large set on many CPUs needs more than the usual 1,024 file descriptors.
        (ulimit -Sn hard && "$builds/bench/bin/bench_$name" "${@:2}")
    elif [[ -f $root/tests/bench/$name.guest.c ]]; then
        use_guest $benchmark_guest
        need_guest_tools "$guest_arch"
        build=bench
        if [[ $guest_arch == "$(host_arch)" ]]; then
            need "${bench_packages[@]}"
            configure $build "${bench_options[@]}"
        else
            build=bench-$guest_arch
            configure_for "$guest_arch" configure "$build" "${bench_options[@]}"
        fi
        compile "$build" "bench_$name"
        pack_build "$guest_arch" "$build"
        run_in_guest "$build" "bench_$name" "${@:2}"
    else
        "benchmark_$name" "${@:2}"
    fi
}

command_bench() {
    local name
    if (($# > 0)); then
        choose benchmark "$1" "$(benchmarks)"
        stage "benchmark $1" run_benchmark "$@"
    else
        for name in $(benchmarks); do
            stage "benchmark $name" run_benchmark "$name"
        done
    fi
}

# SPDX-License-Identifier: MIT
# The other native profilers that bench_profiler runs, built from crates.io.

# install_edited_crate FOLDER CRATE VERSION FILE EDIT [CARGO OPTION...]: EDIT is a sed script, and
# must change the crate's FILE.
install_edited_crate() {
    local file=$2/vendor/$2/$4
    cargo new --quiet --vcs none --name sources "$2"
    (cd "$2" && cargo add --quiet --no-default-features "$2@=$3" && cargo vendor --quiet >/dev/null)
    sed -i.before "$5" "$file"
    if cmp --quiet "$file" "$file.before"; then
        die "the edit of $2 no longer applies"
    fi
    cargo install --quiet --root "$1" --locked --path "$2/vendor/$2" "${@:6}"
}

# fetch_profilers FOLDER ARCH SAMPLY_VERSION PROFILE_BEE_VERSION
fetch_profilers() {
    # samply takes the syscall's -1 for EPERM, so with no PMU it does not go on to the CPU clock.
    install_edited_crate "$1" samply "$3" src/linux/perf_event.rs \
        's/io::Error::from_raw_os_error(-fd)/io::Error::last_os_error()/'
    # profile-bee samples every process until it has read its target's files. This filters at once.
    install_edited_crate "$1" profile-bee "$4" src/ebpf.rs \
        '/^    let mut bpf = load_ebpf(config)?;/a\
    Array::<_, u32>::try_from(bpf.map_mut("target_pid_map").unwrap())?.set(0, config.pid.unwrap(), 0)?;' \
        --no-default-features --bin probee
}

# Tells bench_profiler where they are.
prepare_profiler_benchmark() {
    command -v cargo >/dev/null || die "the peers need a recent cargo, such as rustup's"
    BENCH_PEERS=$(cached fetch_profilers "$(host_arch)" 0.13.1 0.3.13)
    export BENCH_PEERS
}

# SPDX-License-Identifier: MIT
# Emulated machines. A guest is a machine and a kernel, such as arm64-6.12.

machines=(x86 arm64 exact v1 hybrid large)

# Each of these avoids a wait, or work that is slow under emulation.
guest_economies="mitigations=off nokaslr init_on_alloc=0 rcupdate.rcu_expedited=1 cryptomgr.notests"

# What the machines v1 and hybrid run. They are x86, with the perf_event controller in cgroup v1.
cgroup_programs='^(cgroups|cgroups_v1|meter|meter_calls|profile_filters)$'

# use_guest GUEST: sets guest_arch, guest_kernel, guest_qemu, guest_mebibytes, guest_cmdline,
# guest_labels and guest_programs (which choose its tests), and guest_features (a test that finds one of these
# missing fails instead of skipping).
use_guest() {
    choose guest "$1" "$(guests)"
    local arm64=(qemu-system-aarch64 -machine virt -cpu "cortex-a57,pmu=on")
    guest_kernel=${1##*-}
    guest_features=guest,counting,root,unprivileged,restricted,bpf,tracepoints,kprobes,uprobes
    guest_features+=,breakpoints,cgroups,mounts,setuid,seccomp,children
    guest_arch=arm64 guest_cmdline=console=ttyAMA0 guest_labels='api|guest' guest_programs=.
    guest_mebibytes=1024
    case ${1%-*} in
    x86 | v1 | hybrid)
        # By default the kernel distrusts the emulated TSC, and task clocks move only by ticks.
        guest_arch=amd64 guest_cmdline="console=ttyS0 tsc=reliable"
        guest_qemu=(qemu-system-x86_64 -smp 4)
        guest_features+=,smp,no-pmu,msr
        ;;
    large)
        # Early in the boot idle CPUs still tick, which QEMU cannot keep up with. So init starts them.
        guest_cmdline="console=ttyS0 tsc=reliable lpj=4000000 maxcpus=1 nowatchdog"
        guest_arch=amd64 guest_mebibytes=3072
        guest_qemu=(qemu-system-x86_64 -smp 192)
        guest_features+=,smp,no-pmu guest_programs='^profile_many_threads$'
        ;;
    arm64)
        guest_qemu=("${arm64[@]}" -smp 2)
        guest_features+=,smp,pmu
        ;;
    exact)
        # QEMU counts instructions only under -icount, where a CPU's count includes the others' work.
        guest_qemu=("${arm64[@]}" -smp 1 -icount "shift=0,sleep=off")
        guest_features+=,pmu,exact-pmu,user-reads
        guest_labels=pmu
        ;;
    esac
    # With a thread for each CPU, QEMU 7.2 can run stale code after the kernel patches itself.
    guest_qemu+=(-accel "tcg,thread=single")
    # Its cmpxchg16b can leave garbage in the flags, with which the next interrupt kills the kernel.
    [[ $guest_arch != amd64 ]] || guest_qemu+=(-cpu "qemu64,cx16=off")
    if [[ $1 == @(v1|hybrid)-* ]]; then
        # The kernel passes an unknown option to init as an environment variable.
        guest_cmdline+=" cgroups=${1%-*}" guest_features+=,cgroup-v1 guest_programs=$cgroup_programs
    fi
    [[ $1 != hybrid-* ]] || guest_features+=,hybrid-cgroups
    [[ $guest_kernel == 5.10 ]] || guest_features+=,linux-5.15,own-bpf
}

# Only x86 boots 5.10, whose arm64 PMU cannot be read from user mode.
guests() {
    printf '%s\n' x86-5.10 {x86,arm64,exact}-{6.1,6.12} v1-5.10 v1-6.1 hybrid-6.12 large-6.12
}

need_guest_tools() {
    command -v apt-get >/dev/null || die "guests are made from Debian packages, so they need apt"
    local -A emulators=([amd64]=qemu-system-x86 [arm64]=qemu-system-arm)
    local packages=("${test_build_packages[@]}" cpio golang-go xz-utils debian-archive-keyring "${emulators[$1]}")
    packages+=(default-jdk-headless)
    [[ $1 == "$(host_arch)" ]] || packages+=("g++-${processors[$1]/_/-}-linux-gnu")
    need "${packages[@]}"
}

# build_name ARCH: the build whose tests run in guests of ARCH.
build_name() {
    if [[ $1 == "$(host_arch)" ]]; then echo native; else echo "$1"; fi
}

build_for_guests() {
    need_guest_tools "$1"
    if [[ $1 == "$(host_arch)" ]]; then
        configure_native
    else
        configure_for "$1" configure_checked "$1" -Og
    fi
    compile "$(build_name "$1")" {src,tests/api,tests/guest}/all
    pack_build "$1" "$(build_name "$1")"
}

kernel_files() {
    cached fetch_kernel "$guest_arch" "$guest_kernel"
}

# boot BUILD JOB_FILE SECONDS SERIAL: boots the guest in use, which runs the job and powers off.
boot() {
    local kernel initramfs=$2.cpio
    kernel=$(kernel_files)/vmlinuz
    pack_job "$1" "$2" >"$initramfs"
    timeout --foreground --kill-after=5 "$3" "${guest_qemu[@]}" -m "$guest_mebibytes" -nodefaults -no-reboot \
        -display none -serial "$4" -kernel "$kernel" -initrd "$initramfs" \
        -append "$guest_cmdline quiet oops=panic panic=-1 $guest_economies" ||
        say "QEMU failed, or ran for more than $3 s"
    rm "$initramfs"
}

# run_in_guest BUILD COMMAND...: passes on the command's output and exit status.
run_in_guest() {
    local job=$builds/$1/guest-job-$$ words=("${@:2}") line status=
    echo "run command 0 . ${words[*]@Q}" >"$job"
    while IFS= read -r line; do
        line=${line%$'\r'}
        case $line in
        "@@ kernel "* | "@@ begin "* | "@@ done" | *"reboot: Power down") ;;
        *"@@ end "*)
            printf %s "${line%@@ end *}"
            read -r _ status _ <<<"${line##*@@ end }"
            ;;
        *) printf '%s\n' "$line" ;;
        esac
    done < <(boot "$1" "$job" 0 stdio </dev/null)
    rm "$job"
    [[ $status ]] || die "the guest stopped before the command ended"
    return "$status"
}

command_guest() {
    (($# > 0)) || die "name a guest: $(guests | xargs)"
    use_guest "$1"
    build_for_guests "$guest_arch"
    local build
    build=$(build_name "$guest_arch")
    if (($# > 1)); then
        run_in_guest "$build" "${@:2}"
    else
        say "type exit to power off"
        local job=$builds/$build/guest-job-$$
        echo "setsid cttyhack sh || true" >"$job"
        boot "$build" "$job" 0 mon:stdio
        rm "$job"
    fi
}

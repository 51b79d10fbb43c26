# SPDX-License-Identifier: MIT
# The suite that runs in guests. CTest says which programs there are and how to run them.

guests_at_once=2
guest_seconds=900

# The filter `brief` is what CI has time for. Every kernel and architecture is in it, but only x86
# runs the programs that are slow to emulate, and only one kernel the slowest.
brief_guests=(x86-5.10 x86-6.1 arm64-6.12 exact-6.12 hybrid-6.12)
slow_programs='cfi_oracle|faults|meter|privileges|profile_(filters|machine|many_threads|samples)|stepping|tasks'
slow_programs+='|(go_)?labels|wall_clock'

# select_guests FILTER...: sets selected_guests and the *_programs. A filter is a guest, a
# machine or a kernel; any other is a regular expression for the test programs to run or, after a
# minus sign, to leave out.
select_guests() {
    local filter guest some_machines=() some_kernels=() patterns=()
    selected_guests=() spared_programs='^$' is_brief=
    for filter in "$@"; do
        if grep -qxF -- "$filter" <(guests); then
            selected_guests+=("$filter")
        elif [[ " ${machines[*]} " == *" $filter "* ]]; then
            some_machines+=("$filter")
        elif [[ " ${kernels[*]} " == *" $filter "* ]]; then
            some_kernels+=("$filter")
        elif [[ $filter == brief ]]; then
            selected_guests+=("${brief_guests[@]}") is_brief=1
        elif [[ $filter == -* ]]; then
            spared_programs+="|${filter#-}"
        else
            patterns+=("${filter#test_}")
        fi
    done
    if ((${#selected_guests[@]} == 0 || ${#some_machines[@]} + ${#some_kernels[@]} > 0)); then
        for guest in $(guests); do
            if [[ " ${some_machines[*]:-${machines[*]}} " == *" ${guest%-*} "* &&
                " ${some_kernels[*]:-${kernels[*]}} " == *" ${guest##*-} "* ]]; then
                selected_guests+=("$guest")
            fi
        done
    fi
    mapfile -t selected_guests < <(guests | grep -xFf <(printf '%s\n' "${selected_guests[@]}"))
    selected_programs=$(IFS='|' && echo "${patterns[*]:-.}")
}

# test_guest GUEST LOGS: writes the guest's job, console log and results to the directory LOGS.
test_guest() {
    local build files=$2/$1 start=$SECONDS spared=$spared_programs
    use_guest "$1"
    [[ ! $is_brief ]] || spared+='|^(cpython|hotspot|jitdump|late_runtimes)$'
    [[ ! $is_brief || $1 != arm64-* ]] || spared+="|^($slow_programs)$"
    [[ ! $is_brief || $1 != x86-5.10 ]] || spared+='|^(faults|labels|privileges)$'
    build=$(build_name "$guest_arch")
    ctest --test-dir "$builds/$build" --show-only=json-v1 --label-regex "^($guest_labels)$" \
        --tests-regex "$selected_programs" --exclude-regex "$spared" |
        jq -r --arg programs "$guest_programs" -f "$root/tests/guest/rig/job.jq" >"$files.job"
    if [[ ! -s $files.job ]]; then
        : >"$files.results"
    else
        boot "$build" "$files.job" $guest_seconds "file:$files.log" </dev/null
        awk -f "$root/tests/guest/rig/results.awk" "$files.job" "$files.log" >"$files.results"
    fi
    say "guest $1 took $((SECONDS - start)) s"
}

# tally RESULTS_FILE...
tally() {
    awk '/^[a-z]/ { n[$1]++ }
        END { printf "%d passed, %d failed, %d skipped\n", n["passed"], n["failed"], n["skipped"] }' "$@"
}

report_guests() {
    local guest total
    for guest in "${selected_guests[@]}"; do
        [[ -f $1/$guest.results ]] || echo "failed the guest did not start" >"$1/$guest.results"
        printf '\n== %s (%s)\n' "$guest" "$(tally "$1/$guest.results")"
        grep -v '^passed ' "$1/$guest.results" || true
    done
    total=$(tally "$1"/*.results)
    printf '\nThe console logs are in %s\n%s\n' "$1" "$total"
    [[ $total != "0 passed, 0 failed, 0 skipped" ]] ||
        die "no program matches '$selected_programs' in: ${selected_guests[*]}"
    [[ $total == *", 0 failed, "* ]]
}

suite_guest() {
    local guest arch logs=$builds/guest-logs
    select_guests "$@"
    for arch in $(for guest in "${selected_guests[@]}"; do
        use_guest "$guest" && echo "$guest_arch"
    done | sort -u); do
        build_for_guests "$arch"
    done

    rm -rf "$logs"
    mkdir -p "$logs"
    # A guest that fails here leaves no results, and the report counts that as a failure.
    for guest in "${selected_guests[@]}"; do
        (($(jobs -pr | wc -l) < guests_at_once)) || wait -n || true
        test_guest "$guest" "$logs" &
    done
    wait
    report_guests "$logs"
}

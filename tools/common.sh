# SPDX-License-Identifier: MIT
# Messages, timing and dispatch. Messages go to stderr, so that stdout has only the product's output.

say() {
    printf 'dev: %s\n' "$*" >&2
}

die() {
    say "$@"
    exit 1
}

# stage TITLE COMMAND...: runs the command, and prints how long it took.
stage() {
    local stage_title=$1 stage_start=$SECONDS
    say "$stage_title"
    "${@:2}"
    say "$stage_title took $((SECONDS - stage_start)) s"
}

# each KIND NAME...: runs every function KIND_NAME, even after one fails, and fails if any did.
each() {
    local kind=$1 name failed=()
    for name in "${@:2}"; do
        # Bash ignores `set -e` within a command whose status is tested, so it is tested afterwards.
        set +e
        (set -e && stage "$kind $name" "${kind}_$name")
        # shellcheck disable=SC2181
        (($? == 0)) || failed+=("$name")
        set -e
    done
    ((${#failed[@]} == 0)) || die "$kind failed: ${failed[*]}"
}

# defined KIND: the NAME of every function KIND_NAME.
defined() {
    declare -F | sed -n "s/^declare -f $1_//p"
}

# choose KIND NAME CHOICES: refuses a name that is not among the choices, which are one per line.
choose() {
    grep -qxF -- "$2" <<<"$3" || die "there is no $1 '$2'; choose from: $(xargs <<<"$3")"
}

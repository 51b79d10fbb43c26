#!/bin/bash
# SPDX-License-Identifier: MIT
# agent.sh PROGRAM...: runs one language's example agent on a process whose faults have a known stack.
set -euo pipefail
here=$(dirname "$(realpath "$0")")
work=$(mktemp -d)
trap 'kill "$!" 2>/dev/null; rm -r "$work"' EXIT

clang -target bpf -O2 -g -Wall -Werror -idirafter "/usr/include/$("${CC:-cc}" -print-multiarch)" \
    -c "$here/../../docs/examples/agent.bpf.c" -o "$work/agent.bpf.o"
"${CC:-cc}" -o "$work/workload" "$here/../cli/workload.c"
while sleep 0.02 && echo; do :; done | "$work/workload" 200 1000000 >/dev/null &

"$@" "$work/agent.bpf.o" $! 1 >"$work/output"
report="$! touched 0x[0-9a-f]+000\n    touch \\($work/workload\\)\n    main "
grep -qPz "$report" "$work/output" || { head "$work/output" && exit 1; }
echo "the agent works"

# shellcheck shell=bash
# SPDX-License-Identifier: MIT

address_of() { nm "$BIN/cli_traced" | awk -v name="$1" '$3 == name { print $1 }'; }

test_agrees_with_addr2line() {
    local address
    address=$(address_of traced)
    exits 0 perfattach symbolize -e "$BIN/cli_traced" "$address" 0
    has_line out "$(printf '%#x' "0x$address") traced at $(addr2line -e "$BIN/cli_traced" "$address") ($BIN/cli_traced)"
    matches out '^0x0 \[unknown\]'
}

test_reads_addresses_as_people_save_them() {
    printf '\357\273\2770X%s, %s\r\n\r\n' "$(address_of main)" "$(address_of traced)" >addresses
    exits 0 perfattach symbolize --json --no-lines -e "$BIN/cli_traced" <addresses
    rows out 'map([.function, .offset, .line]) == [["main", 0, null], ["traced", 0, null]]'
}

test_refusals() {
    refuses 2 'whose addresses' symbolize 10
    refuses 2 'main.* is not a hexadecimal address' symbolize -k main
    refuses 1 'No such file' symbolize -e missing 10
    refuses 1 'there is no process' symbolize -p 2147483647 10
}

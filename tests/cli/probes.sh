# shellcheck shell=bash
# SPDX-License-Identifier: MIT
# Probes on commands, by the names that people know.

fixtures=$SOURCE/tests/fixtures/names

# hits EXPECTED EVENTS COMMAND...: the counts, as a JSON array.
hits() {
    exits 0 with_tracefs perfattach stat --json -o counts -e "$2" -- "${@:3}"
    rows counts "map(.value) == $1"
}

# Each probe that the file lists for a pattern is one that opens.
listed() { perfattach list --json "$@" | jq -r .event | paste -sd,; }

test_from_the_first_instruction() {
    needs root mounts
    hits '[1, 3, 3, 3]' \
        'uprobe:cli_traced:_start,uprobe:cli_traced:traced,usdt:cli_traced:*:*,uprobe:libc:close' cli_traced
}

test_a_library_is_found_as_the_command_will_find_it() {
    needs root mounts
    mkdir own other
    echo 'void step(void) {}' | cc -xc -shared - -o own/libstep.so.1 -Wl,-soname,libstep.so.1
    cp own/libstep.so.1 other
    # shellcheck disable=SC2016 # The loader expands it.
    echo 'void step(void); int main(void) { step(); step(); }' |
        cc -xc - -xnone own/libstep.so.1 -Wl,--enable-new-dtags,-rpath,'$ORIGIN/own' -o program
    hits '[2, 2, 0]' 'uprobe:libstep:step,uprobe:own/libstep.so.1:step,uprobe:other/libstep.so.1:step' ./program
    LD_LIBRARY_PATH=$PWD/other hits '[2, 0]' 'uprobe:libstep.so:step,uprobe:own/libstep.so.1:step' ./program
}

test_an_indirect_function_before_the_loader_has_chosen() {
    needs root mounts
    echo '#include <string.h>
        int main(int count, char **words) { for (int i = 0; i < 5000; i++) count += strlen(*words); return !count; }' |
        cc -xc -fno-builtin - -o program
    exits 0 with_tracefs perfattach stat --json -e uprobe:libc:strlen ./program
    rows err '.[0].value | . >= 5000 and . < 5020'
}

test_cpp_through_a_debug_file() {
    needs root mounts
    c++ -O1 -g "$fixtures/program.cpp" -o program
    objcopy --only-keep-debug program program.debug
    objcopy --strip-all --add-gnu-debuglink=program.debug program
    hits '[1, 1]' 'uprobe:./program:shapes::Box<int>::operator(),uprobe:./program:shapes::(anonymous namespace)::draw' ./program
    hits '[1, 1]' "$(listed ./program shapes::)" ./program
}

test_rust() {
    needs root mounts
    echo 'mod shapes { #[derive(Default)] pub struct Circle; pub fn draw<T>(_: T) {} }
        fn main() { shapes::draw(shapes::Circle::default()); shapes::draw(7) }' >program.rs
    rustc -Cstrip=debuginfo -Csymbol-mangling-version=v0 program.rs
    hits '[1, 1, 1]' "$(listed ./program program::shapes)" ./program
    hits '[1]' 'uprobe:./program:<program::shapes::Circle as core::default::Default>::default' ./program
}

test_stripped_go_counts_a_call_once_although_its_stack_grows() {
    needs root mounts
    cat >program.go <<'END'
package main

type walker struct{}

//go:noinline
func (w *walker) down(depth int) (room [64]int) {
	if depth > 1 {
		room = w.down(depth - 1)
	}
	return room
}

func main() { new(walker).down(5000) }
END
    CGO_ENABLED=0 go build -ldflags=-s program.go
    hits '[5000, 1]' 'uprobe:./program:main.(*walker).down,uprobe:./program:main.m*' ./program
}

test_a_file_lists_its_probes() {
    exits 0 perfattach list "$BIN/cli_traced"
    has_line out "  uprobe:$BIN/cli_traced:traced"
    matches out '^ +1 site; arguments -4@'
    exits 0 perfattach list libc --json 'getppi?'
    rows out 'length == 1 and (.[0].event | test("^uprobe:/.*libc.*:getppid$"))'
    refuses 1 'has no function or USDT probe that matches' list libc usdt zzzz
    refuses 2 'No such file' list ./missing
}

test_percore_and_the_tool_events() {
    needs root
    exits 0 perfattach stat -a -A --json -e cpu-clock/percore/,duration_time -d 0.05
    rows out "map(select(.flags == [\"per_core\"])) | length == $(lscpu --online --parse=CORE | grep -v '^#' | sort -u | wc -l)"
    rows out '.[-1] | .event == "duration_time" and .value >= 5e7 and .unit == "ns"'
}

# shellcheck shell=bash
# SPDX-License-Identifier: MIT
# The jitdump files of real runtimes. `./dev test jits` installs them, and sets JITS to their prefix.

has_node() { command -v node >/dev/null; }
has_jits() { [[ ${JITS-} ]]; }

# profile_jit COMMAND...: the command must not exit until its stdin ends. That is once the
# profiler has opened the dump, however loaded the machine is.
profile_jit() {
    mkfifo gate
    perfattach profile --stack-bytes 16K -o stacks.folded -o stacks.pprof -- "$@" <gate >out 2>err &
    local profiler=$!
    exec 3>gate
    await has_open_dump $profiler
    exec 3>&-
    job_exits 0 $profiler
}

has_open_dump() {
    find "/proc/$1/task" -path '*/fd/*' -lname '*/jit-*.dump' 2>/dev/null | grep -c . >/dev/null
}

test_node() {
    needs counting node
    cat >hot.js <<'END'
function hot(sum) {
    for (let i = 0; i < 100000; i++) sum = (sum * 31 + i) | 0;
    return sum;
}
for (let i = 0; i < 1000; i++) hot(i);
// These records push those of hot() out of node's buffer.
for (let i = 0; i < 10; i++) for (let j = 0; j < 3; j++) new RegExp("a+" + i).test("aa");
fs.readFileSync(0);
END
    # Node 20 writes a file's name correctly only if it is a plain string, as this literal is.
    profile_jit node --perf-prof --no-concurrent-recompilation --no-turbo-inlining \
        -e 'vm.runInThisContext(fs.readFileSync("hot.js", "utf8"), {filename: "hot.js"})'
    matches stacks.folded ";node::Start.*;JS:\*'?hot hot.js:1:13 [0-9]+$"
    # The file's name is a string of its own only if a frame has a line in it.
    gzip -dc stacks.pprof | grep -acP '\x32\x06hot\.js' >/dev/null || fail "there are no lines"
}

test_cpython() {
    needs counting jits
    cat >hot.py <<'END'
import os, sys, time
def hot():
    end = time.process_time() + 0.3
    while time.process_time() < end: pass
def outer(): hot()
outer()
sys.stdin.read()
os.remove(f"/tmp/jit-{os.getpid()}.dump")
END
    profile_jit "$JITS/bin/python3" -X perf_jit hot.py
    matches stacks.folded ';py::outer:[^;]*hot.py;.*;py::hot:[^;]*hot.py;'
}

test_wasmtime() {
    needs counting jits
    cat >hot.py <<'END'
import sys, wasmtime
config = wasmtime.Config()
config.profiler = "jitdump"
store = wasmtime.Store(wasmtime.Engine(config))
module = wasmtime.Module(store.engine, """(module
    (func $hot (param i32) (loop (br_if 0 (local.tee 0 (i32.sub (local.get 0) (i32.const 1))))))
    (func $outer (export "outer") (call $hot (i32.const 1000000000))))""")
wasmtime.Instance(store, module, []).exports(store)["outer"](store)
sys.stdin.read()
END
    profile_jit "$JITS/bin/python3" hot.py
    matches stacks.folded ';wasmtime_func_call;.*;outer;hot [0-9]+$'
}

test_dotnet() {
    needs counting jits
    local home=$JITS/lib/dotnet
    local runtime=("$home"/shared/Microsoft.NETCore.App/*)
    cat >hot.cs <<'END'
static class Program {
    static long Hot(long sum) {
        for (int i = 0; i < 500000000; i++) sum = sum * 31 + i;
        return sum;
    }
    static void Main() {
        System.Console.WriteLine(Hot(1));
        System.Console.In.ReadToEnd();
    }
}
END
    export DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1
    exits 0 "$home/dotnet" "$home"/sdk/*/Roslyn/bincore/csc.dll -out:hot.dll hot.cs \
        -r:"${runtime[0]}"/System.{Runtime,Console,Private.CoreLib}.dll
    jq -n --arg version "${runtime[0]##*/}" \
        '{runtimeOptions: {framework: {name: "Microsoft.NETCore.App", $version}}}' >hot.runtimeconfig.json
    DOTNET_PerfMapEnabled=2 DOTNET_PerfMapJitDumpPath=$PWD DOTNET_PerfMapStubGranularity=2 \
        profile_jit "$home/dotnet" hot.dll
    matches stacks.folded ';coreclr_execute_assembly;.*Program::Main\(\).*Program::Hot\(int64\)'
    lacks err doublemapper
}

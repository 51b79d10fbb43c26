# SPDX-License-Identifier: MIT
# awk -f results.awk JOB CONSOLE_LOG
# Prints "passed", "failed" or "skipped" and a name for each cmocka test, or for each program that
# has none. What a test printed follows, indented, unless it passed. Silence is never a pass.

function report(verdict, name) {
    print verdict, name
    if (verdict != "passed") {
        printf "%s", output
    }
    output = ""
}

function report_test(verdict) {
    report(verdict, program "/" test)
    tests++
    failures += verdict == "failed"
    test = ""
}

function end_program(status, how) {
    if (test != "") {
        report("failed", program "/" test ": " how)
    } else if (tests > 0 && !summed_up) {
        report("failed", program ": stopped between tests: " how)
    } else if (status != 0 && status != 77 && failures == 0) {
        report("failed", program ": " how)
    } else if (tests == 0) {
        report(status == 77 ? "skipped" : "passed", program)
    }
    program = test = output = ""
}

FILENAME == ARGV[1] {
    gsub(/'/, "")
    awaited[$2] = 1
    next
}

{ sub(/\r$/, "") }

# A fault is told briefly, with the functions of its trace, as few lines of a CI log may be shown.
/^\[ *[0-9]+\.[0-9]+\]/ {
    if (/Oops|kernel BUG|Kernel panic|Unable to handle kernel/) {
        kernel_fault = kernel_fault "    " $0 (program == "" ? "" : " in " program "/" test) "\n"
    } else if (kernel_fault != "" && match($0, /[A-Za-z_0-9.]+\+0x[0-9a-f]+/)) {
        trace = trace " " substr($0, RSTART, RLENGTH)
    }
}

/^@@ begin / {
    program = $3
    delete awaited[program]
    tests = failures = summed_up = 0
    output = ""
    next
}
match($0, /@@ end /) {
    split(substr($0, RSTART), words)
    end_program(words[4], "exit status " words[4] " after " words[5] " s")
    next
}
/^@@ done$/ { done = 1 }

/\[ RUN      \] / { test = $NF; summed_up = 0; output = ""; next }
test != "" && /\[       OK \] / { report_test("passed"); next }
test != "" && /\[  SKIPPED \] / { report_test("skipped"); next }
test != "" && /\[  FAILED  \] / { report_test("failed"); next }
# That is how cmocka ends a test whose teardown has failed.
test != "" && /\[  ERROR   \] / && $NF == test { report_test("failed"); next }
/\[==========\] .*test\(s\) run/ { summed_up = 1 }
{ output = output "    " $0 "\n" }

END {
    if (program != "") {
        end_program(1, "the guest stopped")
    } else if (!done) {
        report("failed", "the guest did not finish")
    }
    output = ""
    for (name in awaited) {
        never_ran = never_ran " " name
    }
    if (never_ran != "") {
        report("failed", "these never ran:" never_ran)
    }
    if (kernel_fault != "") {
        output = kernel_fault "   " trace "\n"
        report("failed", "the kernel faulted")
    }
}

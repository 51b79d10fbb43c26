// SPDX-License-Identifier: MIT

package main

import (
	"fmt"
	"strings"
)

func tableSource(api api) string {
	var out source
	out.line("#include \"trampolines.h\"\n\n#ifdef PERFATTACH_GO_LINKED")
	out.line("void *perfattach_go_table[%d] = {", len(api.functions))
	for _, function := range api.functions {
		out.line("(void *)%s,", function.Name)
	}
	out.line("};\n#else\nvoid *perfattach_go_table[%d];\n#endif", len(api.functions))
	return out.String()
}

func trampolinesSource(api api) string {
	var out source
	out.line("#include \"outcome.h\"\n\nextern void *perfattach_go_table[%d];", len(api.functions))
	for slot, function := range api.functions {
		parameters, canFail := function.parameters()
		var declared, passed []string
		for _, parameter := range parameters {
			translated := api.translateParameter(parameter)
			declared = append(declared, translated.cType+" "+parameter.Name)
			passed = append(passed, translated.toLibrary(parameter.Name))
		}
		if declared == nil {
			declared = []string{"void"}
		}
		result, body := function.resultType(), "return %s;"
		if canFail {
			passed = append(passed, "&error")
			result, body = "struct outcome", "struct perfattach_error error;\nreturn outcome_of(%s, &error);"
		} else if result == "void" {
			body = "%s;"
		}
		out.line("\nstatic inline %s call_%s(%s) {", result, function.Name, strings.Join(declared, ", "))
		out.line("__typeof__(%s) *function = perfattach_go_table[%d];", function.Name, slot)
		out.line(body+"\n}", fmt.Sprintf("function(%s)", strings.Join(passed, ", ")))
	}
	return out.String()
}

// SPDX-License-Identifier: MIT

package main

import (
	"fmt"
	"log"
	"strings"
)

func typesSource(api api) string {
	var out source
	out.line("package raw\n\nconst (")
	for _, macro := range api.macros {
		out.line("%s = %s", macro[0], macro[1])
	}
	out.line(")")
	for _, enum := range api.enums {
		writeEnum(&out, enum)
	}
	for _, handle := range api.handles {
		out.line("\n// %s is the opaque struct %s.\ntype %[1]s struct{ _ byte }", goName(handle), handle)
	}
	for _, record := range api.structs {
		out.line("\n// %s is struct %s.\ntype %[1]s struct {", goName(record.Name), record.Name)
		for _, field := range record.children("FieldDecl") {
			out.line("%s %s", camelCase(field.Name), translate(field.Type.QualType).goType)
		}
		out.line("}")
	}
	return out.String()
}

func writeEnum(out *source, enum node) {
	enumerators := enum.children("EnumConstantDecl")
	prefix := enumerators[0].Name
	out.line("\n// enum %s\nconst (", enum.Name)
	for _, enumerator := range enumerators {
		out.line("%s = %s", enumerator.Name, enumerator.constant())
		for !strings.HasPrefix(enumerator.Name, prefix) || !strings.HasSuffix(prefix, "_") {
			prefix = prefix[:len(prefix)-1]
		}
	}
	out.line(")\n\nvar %sNames = map[uint32]string{", goName(enum.Name))
	for _, enumerator := range enumerators {
		out.line("%s: %q,", enumerator.Name, strings.ToLower(enumerator.Name[len(prefix):]))
	}
	out.line("}")
}

// wrapper is the shape of a function's Go side, which follows from its result.
type wrapper struct{ results, zeros, body string }

func wrapperOf(function node) wrapper {
	_, canFail := function.parameters()
	switch result := function.resultType(); {
	case result == "int" && canFail:
		return wrapper{"(int, error)", "0, ", "outcome := %s\n" +
			"if outcome.result < 0 {\nreturn 0, failure(outcome)\n}\nreturn int(outcome.result), nil"}
	case result == "const char *" && !canFail:
		return wrapper{"(*byte, error)", "nil, ", "return (*byte)(unsafe.Pointer(%s)), nil"}
	case result == "void" && !canFail:
		return wrapper{"error", "", "%s\nreturn nil"}
	}
	log.Fatalf("the result of %s has no translation", function.Name)
	return wrapper{}
}

func writeSignature(out *source, function node) {
	parameters, _ := function.parameters()
	var declared []string
	for _, parameter := range parameters {
		declared = append(declared, identifier(parameter.Name)+" "+translate(parameter.Type.QualType).goType)
	}
	out.line("\n// %s calls %s.\nfunc %[1]s(%[3]s) %[4]s {", goName(function.Name), function.Name,
		strings.Join(declared, ", "), wrapperOf(function).results)
}

func callsSource(api api) string {
	var out source
	out.line("//go:build cgo && linux\n\npackage raw\n\n// #include \"trampolines.h\"\nimport \"C\"\nimport \"unsafe\"")
	out.line("\n// symbols names the slots of perfattach_go_table.\nvar symbols = [...]string{")
	for _, function := range api.functions {
		out.line("%q,", function.Name)
	}
	out.line("}")
	for slot, function := range api.functions {
		parameters, _ := function.parameters()
		var passed []string
		for _, parameter := range parameters {
			passed = append(passed, api.translateParameter(parameter).toC(identifier(parameter.Name)))
		}
		shape := wrapperOf(function)
		writeSignature(&out, function)
		out.line("if !callable[%d].Load() {\nif err := resolve(%[1]d); err != nil {\nreturn %serr\n}\n}", slot, shape.zeros)
		out.line(shape.body+"\n}", fmt.Sprintf("C.call_%s(%s)", function.Name, strings.Join(passed, ", ")))
	}
	writeLayoutChecks(&out, api)
	return out.String()
}

func writeLayoutChecks(out *source, api api) {
	out.line("\n// These compile only where Go and C lay the structs out alike.\nvar (")
	for _, record := range api.structs {
		ours, theirs := goName(record.Name)+"{}", "C.struct_"+record.Name+"{}"
		out.line("_ [unsafe.Sizeof(%s)]byte = [unsafe.Sizeof(%s)]byte{}", ours, theirs)
		for _, field := range record.children("FieldDecl") {
			out.line("_ [unsafe.Offsetof(%s.%s)]byte = [unsafe.Offsetof(%s.%s)]byte{}",
				ours, camelCase(field.Name), theirs, identifier(field.Name))
		}
	}
	out.line(")")
}

func stubsSource(api api) string {
	var out source
	out.line("//go:build !cgo || !linux\n\npackage raw\n\nimport \"unsafe\"")
	for _, function := range api.functions {
		writeSignature(&out, function)
		out.line("return %serrNoCgo\n}", wrapperOf(function).zeros)
	}
	return out.String()
}

// SPDX-License-Identifier: MIT

package main

import (
	"go/token"
	"log"
	"regexp"
	"strings"
)

var scalars = map[string]string{
	"char": "byte", "int": "int32", "double": "float64", "size_t": "uintptr",
	"uint8_t": "byte", "int32_t": "int32", "uint32_t": "uint32", "uint64_t": "uint64",
}

var (
	constQualifier = regexp.MustCompile(`\bconst\b`)
	typeParts      = regexp.MustCompile(`^\s*(struct )?(\w+)([\s*]*)(\[\d+\])?$`)
)

// translation is one C type as Go, cgo and a trampoline spell it.
type translation struct {
	goType, cgoType, cType string
	pointer, handle        bool
}

func translate(cType string) translation {
	parts := typeParts.FindStringSubmatch(constQualifier.ReplaceAllString(cType, ""))
	if parts == nil {
		log.Fatalf("the type %q has no translation", cType)
	}
	isStruct, name := parts[1] != "", parts[2]
	stars := strings.Repeat("*", strings.Count(parts[3], "*"))
	prefix := parts[4] + stars
	switch {
	case isStruct && ownName.MatchString(name):
		return translation{prefix + goName(name), prefix + "C.struct_" + name, cType, stars != "", false}
	case isStruct && stars == "*":
		// cgo assumes that a pointer to an incomplete type points outside Go's heap, but this one
		// points into it.
		return translation{"unsafe.Pointer", "unsafe.Pointer", "const void *", false, false}
	case scalars[name] == "":
		log.Fatalf("the type %q has no translation", cType)
	}
	return translation{prefix + scalars[name], prefix + "C." + name, cType, stars != "", false}
}

// translateParameter passes a handle as a number. It points to C's memory, so there is nothing for
// cgo to check, and the check would cost each call some time and, with Go 1.19, an allocation.
func (a api) translateParameter(parameter node) translation {
	t := translate(parameter.Type.QualType)
	for _, handle := range a.handles {
		if t.goType == "*"+goName(handle) {
			t.cgoType, t.cType, t.handle = "C.uintptr_t", "uintptr_t", true
		}
	}
	return t
}

// toLibrary is a trampoline's parameter as the library takes it.
func (t translation) toLibrary(value string) string {
	if t.handle {
		return "(void *)" + value
	}
	return value
}

func (t translation) toC(value string) string {
	if t.handle {
		return t.cgoType + "(uintptr(unsafe.Pointer(" + value + ")))"
	}
	if t.pointer {
		return "(" + t.cgoType + ")(unsafe.Pointer(" + value + "))"
	}
	return t.cgoType + "(" + value + ")"
}

// goName turns perf_set_open into SetOpen, and perfattach_meter_open into MeterOpen.
func goName(cName string) string {
	_, rest, _ := strings.Cut(cName, "_")
	return camelCase(rest)
}

func camelCase(name string) string {
	words := strings.Split(name, "_")
	for i, word := range words {
		words[i] = strings.ToUpper(word[:1]) + word[1:]
	}
	return strings.Join(words, "")
}

// identifier escapes Go's keywords as cgo does.
func identifier(name string) string {
	if token.IsKeyword(name) {
		return "_" + name
	}
	return name
}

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
	"int32_t": "int32", "uint32_t": "uint32", "uint64_t": "uint64",
}

var (
	constQualifier = regexp.MustCompile(`\bconst\b`)
	typeParts      = regexp.MustCompile(`^\s*(struct )?(\w+)([\s*]*)(\[\d+\])?$`)
)

// translation is one C type as Go, cgo and a trampoline spell it.
type translation struct {
	goType, cgoType, cType string
	pointer                bool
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
		return translation{prefix + goName(name), prefix + "C.struct_" + name, cType, stars != ""}
	case isStruct && stars == "*":
		// cgo takes a pointer to an incomplete type to lie outside Go's heap, and this one does not.
		return translation{"unsafe.Pointer", "unsafe.Pointer", "const void *", false}
	case scalars[name] == "":
		log.Fatalf("the type %q has no translation", cType)
	}
	return translation{prefix + scalars[name], prefix + "C." + name, cType, stars != ""}
}

func (t translation) toC(value string) string {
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

// SPDX-License-Identifier: MIT

package main

import (
	"encoding/json"
	"log"
	"os"
	"path/filepath"
	"regexp"
	"sort"
	"strings"
)

// node is one element of clang's syntax tree.
type node struct {
	Kind  string
	Name  string
	Type  struct{ QualType string }
	Value any
	Inner []node
}

type api struct {
	macros                    [][2]string
	enums, structs, functions []node
	handles                   []string
}

var (
	ownName    = regexp.MustCompile(`^(perf_set|perfattach)(_|$)`)
	ownMacro   = regexp.MustCompile(`(?m)^#define ((?:PERF_SET|PERFATTACH)_\w+) (\S.*?)U?$`)
	ownInclude = regexp.MustCompile(`(?m)^#include <(perfattach/.*)>\n`)
)

// flatten joins the headers into one file, as go mod vendor and Go's build cache ignore directories
// with no Go files.
func flatten(folder, name string, seen map[string]bool) string {
	if seen[name] {
		return ""
	}
	seen[name] = true
	content, err := os.ReadFile(filepath.Join(folder, name))
	check(err)
	text := strings.TrimPrefix(string(content), "/* SPDX-License-Identifier: MIT */\n")
	return ownInclude.ReplaceAllStringFunc(text, func(line string) string {
		return flatten(folder, ownInclude.FindStringSubmatch(line)[1], seen)
	})
}

func parse(header string) api {
	var unit node
	check(json.Unmarshal(filter(header, *clang, "-xc", "-fsyntax-only", "-Xclang", "-ast-dump=json", "-"), &unit))

	var found api
	for _, declaration := range unit.Inner {
		switch {
		case !ownName.MatchString(declaration.Name):
		case declaration.Kind == "EnumDecl":
			found.enums = append(found.enums, declaration)
		case declaration.Kind == "FunctionDecl":
			found.functions = append(found.functions, declaration)
		case declaration.Kind != "RecordDecl":
			log.Fatalf("%s: a %s has no translation", declaration.Name, declaration.Kind)
		case len(declaration.children("FieldDecl")) == 0:
			found.handles = append(found.handles, declaration.Name)
		default:
			found.structs = append(found.structs, declaration)
		}
	}
	for _, match := range ownMacro.FindAllStringSubmatch(string(filter(header, *clang, "-xc", "-E", "-dM", "-")), -1) {
		found.macros = append(found.macros, [2]string{match[1], match[2]})
	}
	sort.Slice(found.macros, func(i, j int) bool { return found.macros[i][0] < found.macros[j][0] })
	return found
}

func (n node) children(kind string) []node {
	var matching []node
	for _, child := range n.Inner {
		if child.Kind == kind {
			matching = append(matching, child)
		}
	}
	return matching
}

// constant returns an enumerator's value, as clang evaluated it.
func (n node) constant() string {
	for inner := n.Inner; len(inner) > 0; inner = inner[0].Inner {
		if inner[0].Kind == "ConstantExpr" {
			return inner[0].Value.(string)
		}
	}
	log.Fatalf("%s has no explicit value", n.Name)
	return ""
}

func (n node) resultType() string {
	result, _, _ := strings.Cut(n.Type.QualType, "(")
	return strings.TrimSpace(result)
}

// parameters returns a function's parameters, without the last if that is the error parameter.
func (n node) parameters() (parameters []node, canFail bool) {
	parameters = n.children("ParmVarDecl")
	if last := len(parameters) - 1; last >= 0 && parameters[last].Name == "error" {
		return parameters[:last], true
	}
	return parameters, false
}

// SPDX-License-Identifier: MIT

package peers

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"perfattach.invalid/perfattach"
	"perfattach.invalid/perfattach/internal/testenv"
)

// commitCheckout makes a git repository of the checkout as it is now, committed or not.
func commitCheckout(t *testing.T) (url string) {
	repository := t.TempDir()
	git := func(arguments ...string) {
		command := exec.Command("git", append([]string{"-c", "user.name=test", "-c", "user.email="}, arguments...)...)
		command.Dir = testenv.InCheckout(".")
		testenv.Output(t, withEnv(command, "GIT_DIR="+repository+"/.git", "GIT_WORK_TREE=.", "GIT_CONFIG_GLOBAL=/dev/null"))
	}
	git("init", "--initial-branch=main")
	git("add", "bindings", "docs", "include", "src")
	git("commit", "--message=The checkout")
	return "file://" + repository
}

// newModule makes a module outside the checkout, of the manual's first sample.
func newModule(t *testing.T) (module, wantOutput string) {
	testenv.NeedCounting(t)
	module = t.TempDir()
	sample := testenv.Samples(t, "docs/go.md", "go")[0]
	testenv.Check(t, os.WriteFile(filepath.Join(module, "main.go"), []byte(sample), 0o644))
	testenv.Check(t, os.WriteFile(filepath.Join(module, "go.mod"), []byte("module service\n\ngo 1.19\n"), 0o644))
	return module, promisedOutput(sample)
}

func TestANewModuleThatNamesAFolder(t *testing.T) {
	module, wantOutput := newModule(t)
	testenv.Output(t, testenv.ShellSample(t, "docs/go.md", `="$CLONE/bindings/go"`, module, "GOPROXY=off"))
	testenv.Match(t, testenv.Output(t, exec.Command(filepath.Join(module, "service"))), wantOutput)
}

func TestANewModuleThatNamesAGitURLBuildsWithNoLibrary(t *testing.T) {
	module, wantOutput := newModule(t)
	home := t.TempDir()
	testenv.Output(t, testenv.ShellSample(t, "docs/go.md", "insteadOf", module, "URL="+commitCheckout(t),
		"GIT_CONFIG_GLOBAL="+home+"/gitconfig", "GOMODCACHE="+home+"/modules", "GOFLAGS=-modcacherw", "GOPROXY=off",
		"LD_LIBRARY_PATH=", "PKG_CONFIG=false"))

	program := filepath.Join(module, "service")
	if linksTheLibrary(t, program) {
		t.Error("the program links the library")
	}
	testenv.Match(t, testenv.Output(t, exec.Command(program)), wantOutput)

	if exec.Command("sh", "-c", "/sbin/ldconfig -p | grep -q libperfattach.so.0").Run() == nil {
		t.Skip("the run without the library needs a machine where it is not installed")
	}
	wantFailure(t, withEnv(exec.Command(program), "LD_LIBRARY_PATH="), "unavailable: .*install libperfattach")
}

// newChain makes the module "service", which needs "library", which needs ours and replaces nothing.
func newChain(t *testing.T) (service string) {
	testenv.NeedCounting(t)
	service = t.TempDir()
	testenv.Check(t, os.Mkdir(filepath.Join(service, "library"), 0o755))
	for name, text := range map[string]string{
		"go.mod":  "module service\ngo 1.19\nrequire library v0.0.0\nreplace library => ./library\n",
		"main.go": "package main\nimport \"library\"\nfunc main() { library.Count() }\n",
		"library/go.mod": "module library\ngo 1.19\nrequire perfattach.invalid/perfattach v" +
			testenv.Must(perfattach.Version()) + "\n",
		"library/library.go": `package library
import ("fmt"; "perfattach.invalid/perfattach")
func Count() { fmt.Println(perfattach.Measure("task-clock", func() {})) }`,
	} {
		testenv.Check(t, os.WriteFile(filepath.Join(service, name), []byte(text), 0o644))
	}
	return service
}

const chainOutput = `^\[task-clock: [1-9].*\] <nil>$`

func TestAModuleThatNeedsUsThroughAnother(t *testing.T) {
	service, home := newChain(t), t.TempDir()
	testenv.Output(t, testenv.ShellSample(t, "docs/go.md", "goproxy", service, "PERFATTACH_BUILD="+home,
		"GOENV="+home+"/env", "GOMODCACHE="+home+"/modules", "GOFLAGS=-modcacherw", "GOPROXY=", "GONOSUMDB="))
	testenv.Match(t, testenv.Output(t, exec.Command(filepath.Join(service, "service"))), chainOutput)
}

func TestTheTopModuleCanNameAFolderInstead(t *testing.T) {
	service := newChain(t)
	testenv.Output(t, testenv.ShellSample(t, "docs/go.md", `="$CLONE/bindings/go"`, service, "GOPROXY=off"))
	testenv.Match(t, testenv.Output(t, exec.Command(filepath.Join(service, "service"))), chainOutput)
}

func TestAStaticProgramIsToldOfTheTag(t *testing.T) {
	program := filepath.Join(t.TempDir(), "program")
	testenv.Output(t, exec.Command("go", "build", "-buildvcs=false", "-ldflags=-w -extldflags=-static", "-o", program, examples+"stat"))
	wantFailure(t, exec.Command(program), "unavailable: a statically linked .*perfattach_static")
}

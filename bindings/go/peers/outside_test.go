// SPDX-License-Identifier: MIT

package peers

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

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

	testenv.NeedRoot(t)
	root := t.TempDir()
	testenv.Output(t, exec.Command(testenv.InCheckout("bindings/fill-root.sh"), root, program))
	wantFailure(t, inRoot(root, "/service"), "unavailable: .*install libperfattach")
}

// inRoot gives a command for a container that has the root, /proc and /sys, and no environment.
func inRoot(root, program string) *exec.Cmd {
	const script = `mkdir -p "$0/proc" "$0/sys" && mount -t proc proc "$0/proc" && mount -t sysfs -o ro sysfs "$0/sys" &&
		exec env -i "$(command -v chroot)" "$0" "$1"`
	command := exec.Command("sh", "-c", script, root, program)
	command.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
	return command
}

func TestAnOtherwiseEmptyRoot(t *testing.T) {
	testenv.NeedRoot(t)
	folder := t.TempDir()
	testenv.Check(t, os.Rename(build(t, examples+"profile"), filepath.Join(folder, "service")))
	testenv.Output(t, testenv.ShellSample(t, "docs/go.md", "fill-root.sh", folder))
	testenv.Match(t, testenv.Output(t, inRoot(filepath.Join(folder, "rootfs"), "/service")), profileOutput)
}

func TestFillRootRefusals(t *testing.T) {
	script, root := testenv.InCheckout("bindings/fill-root.sh"), filepath.Join(t.TempDir(), "root")
	wantFailure(t, exec.Command(script, root), "usage")
	wantFailure(t, exec.Command(script, root, root+".absent"), "is no file")
	wantFailure(t, exec.Command(script, root, script), "is no dynamically linked")

	folder := t.TempDir()
	testenv.Output(t, exec.Command("sh", "-euc", `cd "$0"; cc -shared -xc /dev/null -o libgone.so
		cc -shared -xc /dev/null -o libneedy.so -Wl,--no-as-needed -L. -lgone; rm libgone.so`, folder))
	wantFailure(t, exec.Command(script, root, folder+"/libneedy.so"), "libgone.so")
	if _, err := os.Stat(root); err == nil {
		t.Error("a refusal left a root behind")
	}
}

// SPDX-License-Identifier: MIT

package main

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"perfattach.invalid/perfattach/internal/testenv"
)

func capabilitiesIn(t *testing.T, file, pattern string) []string {
	list := regexp.MustCompile(pattern).FindSubmatch(testenv.Must(os.ReadFile("deploy/" + file)))[1]
	return regexp.MustCompile(`[a-z_]+`).FindAllString(strings.ReplaceAll(strings.ToLower(string(list)), "cap_", ""), -1)
}

// It runs as one user with only the unit's capabilities, and sees the cgroups as the DaemonSet does.
// Its target is another user's private program in a container.
func TestItPushesWithTheLeastPrivilegeAndSendsTheRestAtTheEnd(t *testing.T) {
	root := testenv.NewCgroup(t)
	capabilities := capabilitiesIn(t, "perfattach-exporter.service", `AmbientCapabilities=(.*)`)
	testenv.Match(t, strings.Join(capabilitiesIn(t, "daemonset.yaml", `add: (.*)`), ","), "^"+strings.Join(capabilities, ",")+"$")

	folder := testenv.Must(os.MkdirTemp("", "exporter"))
	t.Cleanup(func() { os.RemoveAll(folder) })
	testenv.Output(t, exec.Command("sh", "-ec", `cd "$0"; chmod 755 .; cp "$1" exporter; cp "$2" libperfattach.so.0; mkdir cgroup private`,
		folder, testenv.Must(os.Executable()), testenv.Library(t)))
	inContainer := func(cgroup testenv.Cgroup, script string, arguments ...string) *exec.Cmd {
		command := exec.Command("sh", append([]string{"-ec", `echo $$ >"$0" && exec "$@"`, cgroup.Folder + "/cgroup.procs",
			"unshare", "--mount", "--cgroup", "sh", "-ec", script}, arguments...)...)
		command.Dir = folder
		return command
	}
	id, own := strings.Repeat("c0", 32), testenv.NewCgroup(t)
	testenv.Start(t, inContainer(root.Child(t, "docker-"+id+".scope"), `mount -t tmpfs none private
		install -o 4242 -m 700 /bin/bash private/busy
		exec setpriv --reuid 4242 --regid 4242 --clear-groups private/busy -c 'while :; do read -r </proc/self/stat; done'`))

	var latest atomic.Pointer[[]byte]
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body := testenv.Must(io.ReadAll(r.Body))
		latest.Store(&body)
	}))
	defer server.Close()
	list := "-all,+" + strings.Join(capabilities, ",+")
	start := func(interval string) (*exec.Cmd, string) {
		command := inContainer(own, `mount -o bind,ro "$0" cgroup; umount "$0"; mount -t cgroup2 none "$0"; exec "$@"`,
			strings.TrimSuffix(root.Folder, root.Path), "setpriv", "--reuid=4243", "--regid=4243", "--clear-groups",
			"--inh-caps="+list, "--ambient-caps="+list, "--bounding-set="+list, "./exporter", "-listen=127.0.0.1:0",
			"-events=task-clock", "-root", filepath.Join(folder, "cgroup", root.Path), "-push=otlp", "-push-interval="+interval, "-profile-hz=499")
		command.Env = []string{asExporter + "=1", "PATH=" + os.Getenv("PATH"), "LD_LIBRARY_PATH=" + folder, "OTEL_EXPORTER_OTLP_ENDPOINT=" + server.URL}
		return command, testenv.StartUntil(t, command, `serving on http://(\S+)/metrics`)
	}
	has := func(words ...string) bool {
		body := latest.Load()
		for _, word := range words {
			if body == nil || !bytes.Contains(*body, []byte(word)) {
				return false
			}
		}
		return true
	}

	command, address := start("100ms")
	testenv.Eventually(t, "a profile has the program's names and the kernel's", func() bool {
		return has("unknown_service:busy", "container.id", id, "execute_command", "do_task_stat")
	})
	testenv.Eventually(t, "the profile is counted", func() bool {
		return regexp.MustCompile(`perfattach_push_profiles_total{fate="sent"} [1-9]`).MatchString(get(address, "/metrics"))
	})
	testenv.Check(t, command.Process.Signal(syscall.SIGTERM))
	testenv.Check(t, command.Wait())

	latest.Store(nil)
	command, address = start("1h")
	testenv.Eventually(t, "the program has run for 100 ms", func() bool {
		return regexp.MustCompile(`event="task-clock"} [\d.]+e\+(0[89]|1)`).MatchString(get(address, "/metrics"))
	})
	testenv.Check(t, command.Process.Signal(syscall.SIGTERM))
	testenv.Check(t, command.Wait())
	if !has("unknown_service:busy") {
		t.Error("the last profile was not sent")
	}
}

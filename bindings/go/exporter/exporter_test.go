// SPDX-License-Identifier: MIT

package main

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"perfattach.invalid/perfattach/internal/testenv"
)

const asExporter = "PERFATTACH_TEST_AS_EXPORTER"

func TestMain(m *testing.M) {
	if os.Getenv(asExporter) != "" {
		main()
		return
	}
	testenv.RunProfiled(m)
}

func exporter(arguments ...string) *exec.Cmd {
	command := exec.Command(os.Args[0], append([]string{"-listen=127.0.0.1:0"}, arguments...)...)
	command.Env = append(os.Environ(), asExporter+"=1")
	return command
}

func startExporter(t *testing.T, root testenv.Cgroup, arguments ...string) (address string) {
	testenv.NeedKnownEvent(t)
	command := exporter(append(arguments, "-root", root.Path, "-events", "task-clock,cycles,"+testenv.KnownEvent)...)
	return testenv.StartUntil(t, command, `serving on http://(\S+)/metrics`)
}

func get(address, path string) string {
	response := testenv.Must(http.Get("http://" + address + path))
	defer response.Body.Close()
	return string(testenv.Must(io.ReadAll(response.Body)))
}

// startPrometheus runs it with the configuration that the manual gives.
func startPrometheus(t *testing.T, target string) (address string) {
	if _, err := exec.LookPath("prometheus"); err != nil {
		testenv.Lack(t, "prometheus")
	}
	folder := t.TempDir()
	config := testenv.Samples(t, "docs/fleets.md", "yaml")[0]
	config = "global: {scrape_interval: 200ms}\n" + strings.Replace(config, *listen, target, 1)
	testenv.Check(t, os.WriteFile(filepath.Join(folder, "prometheus.yml"), []byte(config), 0o644))
	command := exec.Command("prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=data", "--web.listen-address=127.0.0.1:0")
	command.Dir = folder
	return testenv.StartUntil(t, command, `"Listening on".* address=(127\.0\.0\.1:\d+)\s`)
}

func TestPrometheusAnswersWithAKnownCount(t *testing.T) {
	root := testenv.NewCgroup(t)
	server := startPrometheus(t, startExporter(t, root))
	query := func(text string) string { return get(server, "/api/v1/query?query="+url.QueryEscape(text)) }
	id := strings.Repeat("c0", 32)
	root.Child(t, "docker-"+id+".scope").Cause(t, 12345)
	root.Child(t, "other").Cause(t, 55)

	for selector, want := range map[string]string{`container_id="` + id + `"`: "12345", `cgroup="` + root.Path + `"`: "12400"} {
		text := fmt.Sprintf(`perfattach_cgroup_events_total{event=%q,%s}`, testenv.KnownEvent, selector)
		testenv.Eventually(t, text+" is "+want, func() bool { return strings.Contains(query(text), `,"`+want+`"]`) })
	}
	for _, sample := range testenv.Samples(t, "docs/fleets.md", "promql") {
		testenv.Match(t, query(sample), `"status":"success"`)
	}
}

func series(path string) string {
	return regexp.QuoteMeta(fmt.Sprintf(`perfattach_cgroup_events_total{cgroup=%q,container_id="",event=%q} `, path, testenv.KnownEvent))
}

func TestACounterOutlivesItsCgroup(t *testing.T) {
	root := testenv.NewCgroup(t)
	job, idle := root.Child(t, `a "job"`), root.Child(t, "idle")
	address := startExporter(t, root)
	job.Cause(t, 100)
	job.Remove(t)
	for scrape := 0; scrape < 3; scrape++ {
		testenv.Match(t, get(address, "/metrics"), series(job.Path)+"100$")
	}
	root.Child(t, `a "job"`).Cause(t, 20)
	metrics := get(address, "/metrics")
	testenv.Match(t, metrics, series(job.Path)+"120$", `^perfattach_meter_info{method="bpf",version="\d.*"} 1$`,
		`^perfattach_event_supported{event="task-clock",reason="",unit="ns"} 1$`)
	if strings.Contains(metrics, idle.Path) {
		t.Errorf("a cgroup that never ran has a series:\n%s", metrics)
	}
	supported := strings.Contains(metrics, `perfattach_event_supported{event="cycles",reason="",unit=""} 1`)
	if served := strings.Contains(metrics, `container_id="",event="cycles"`); served != supported {
		t.Errorf("cycles is supported: %v, but is served: %v\n%s", supported, served, metrics)
	}
}

func TestOverflowIsServed(t *testing.T) {
	root := testenv.NewCgroup(t)
	child := root.Child(t, "child")
	address := startExporter(t, root, "-max-cgroups=1", "-profile=none")
	child.Cause(t, 9)
	testenv.Match(t, get(address, "/metrics"), series(overflowPath)+"9$", `^perfattach_cgroups_overflowed 1$`)
	testenv.Match(t, get(address, "/debug/pprof/profile?seconds=0.01"), "404")
}

func TestProfiles(t *testing.T) {
	root := testenv.NewCgroup(t)
	testenv.Start(t, exec.Command("sh", "-c", `echo $$ >"$0" && while :; do :; done`, root.Folder+"/cgroup.procs"))
	tags := func(arguments ...string) string {
		return testenv.Output(t, testenv.Pprof(t, "-tags", "http://"+startExporter(t, root, arguments...)+"/debug/pprof/profile?seconds=1"))
	}
	testenv.Match(t, tags("-profile=root"), `: `+root.Path+`$`, `: sh$`)
	testenv.Match(t, get(startExporter(t, root), "/debug/pprof/heap"), "404")
	if own := tags(); strings.Contains(own, root.Path) {
		t.Errorf("by default a profile has other processes:\n%s", own)
	}
}

func TestItListensOnLoopbackByDefault(t *testing.T) {
	if host, _, _ := net.SplitHostPort(*listen); !net.ParseIP(host).IsLoopback() {
		t.Errorf("the default address is %s", *listen)
	}
}

func TestRefusals(t *testing.T) {
	root := testenv.NewCgroup(t)
	for argument, cause := range map[string]string{
		"-profile=all":                        "choose self, root or none",
		"-push=grpc":                          "choose otlp, pyroscope or none",
		"-push-url=http://127.0.0.1:1":        "needs -push",
		"-linger=1s":                          "must be longer",
		"-events=page-faults,page-faults":     "twice",
		"-metrics=a=(page-faults":             "-metrics: ",
		"-metrics=a=page-faults,a=task-clock": "same name",
		"-events=no-such-event":               "no-such-event",
		"-root=" + root.Path + "/absent":      "absent",
		"-library=" + root.Folder + "/so":     "install libperfattach",
		"stray":                               "is no flag",
	} {
		output, err := exporter("-root", root.Path, argument).CombinedOutput()
		if err == nil {
			t.Errorf("%s succeeded", argument)
		}
		testenv.Match(t, string(output), cause)
	}
}

func TestTheManualBuildsIt(t *testing.T) {
	folder := t.TempDir()
	testenv.Output(t, testenv.ShellSample(t, "docs/fleets.md", "go build", folder, "GOFLAGS=-buildvcs=false"))
	testenv.Match(t, testenv.Output(t, exec.Command(folder+"/perfattach-exporter", "-help")), "-max-cgroups")
}

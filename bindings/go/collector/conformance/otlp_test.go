// SPDX-License-Identifier: MIT

// Package conformance checks our OTLP with OpenTelemetry's own decoder and validator.
package conformance

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
	"unsafe"

	"github.com/open-telemetry/sig-profiling/profcheck"
	common "go.opentelemetry.io/proto/otlp/common/v1"
	processcontext "go.opentelemetry.io/proto/otlp/processcontext/v1development"
	profiles "go.opentelemetry.io/proto/otlp/profiles/v1development"
	resource "go.opentelemetry.io/proto/otlp/resource/v1"
	"golang.org/x/sys/unix"
	"google.golang.org/protobuf/proto"

	"perfattach.invalid/perfattach"
	"perfattach.invalid/perfattach/internal/testenv"
)

const traceID, spanID = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"

func text(value *common.AnyValue) string {
	if _, isNumber := value.Value.(*common.AnyValue_IntValue); isNumber {
		return fmt.Sprint("#", value.GetIntValue())
	}
	return value.GetStringValue()
}

// describe validates a profile, and returns a line for each resource, mapping and sample, and the sum
// of the values by their type.
func describe(t *testing.T, profile *perfattach.Profile) (string, map[string]uint64) {
	t.Helper()
	var data profiles.ProfilesData
	testenv.Check(t, proto.Unmarshal(testenv.Must(profile.Render(perfattach.FormatOTLP)), &data))
	testenv.Check(t, profcheck.ConformanceChecker{CheckDictionaryDuplicates: true, CheckSampleTimestampShape: true}.Check(&data))
	d, sums := data.Dictionary, map[string]uint64{}
	attributes := func(indices []int32) (all []string) {
		for _, index := range indices {
			all = append(all, d.StringTable[d.AttributeTable[index].KeyStrindex]+"="+text(d.AttributeTable[index].Value))
		}
		slices.Sort(all)
		return all
	}
	var lines strings.Builder
	for _, mapping := range d.MappingTable[1:] {
		fmt.Fprintln(&lines, "mapping", d.StringTable[mapping.FilenameStrindex], attributes(mapping.AttributeIndices))
	}
	for _, process := range data.ResourceProfiles {
		for _, attribute := range process.Resource.Attributes {
			fmt.Fprintf(&lines, "resource %s=%s\n", attribute.Key, text(attribute.Value))
		}
		for _, part := range process.ScopeProfiles[0].Profiles {
			kind := d.StringTable[part.SampleType.TypeStrindex] + "/" + d.StringTable[part.SampleType.UnitStrindex]
			fmt.Fprintln(&lines, "profile", kind, "of", d.StringTable[part.PeriodType.TypeStrindex], attributes(part.AttributeIndices))
			for _, sample := range part.Samples {
				for _, value := range sample.Values {
					sums[kind] += uint64(value)
				}
				leaf, name := d.LocationTable[d.StackTable[sample.StackIndex].LocationIndices[0]], "?"
				if len(leaf.Lines) > 0 {
					name = d.StringTable[d.FunctionTable[leaf.Lines[0].FunctionIndex].NameStrindex]
				}
				link := d.LinkTable[sample.LinkIndex]
				fmt.Fprintf(&lines, "sample %s %s %s %s link=%x/%x times=%d\n", kind, name, attributes(leaf.AttributeIndices),
					attributes(sample.AttributeIndices), link.TraceId, link.SpanId, len(sample.TimestampsUnixNano))
			}
		}
	}
	return lines.String(), sums
}

func start(t *testing.T, options perfattach.ProfilerOptions) *perfattach.Profiler {
	testenv.NeedRoot(t)
	options.Scope = perfattach.ProfileProcess
	profiler := testenv.Closing(t, testenv.Must(perfattach.OpenProfiler(&options)))
	testenv.Check(t, profiler.Start())
	return profiler
}

func take(t *testing.T, profiler *perfattach.Profiler) *perfattach.Profile {
	return testenv.Closing(t, testenv.Must(profiler.Take(context.Background())))
}

func touchAs(t *testing.T, labels map[string]string) {
	testenv.Check(t, testenv.Closing(t, testenv.Must(perfattach.OpenLabels(labels))).Do(testenv.TouchPages(t, 5)))
}

func TestAttributesLinksAndSums(t *testing.T) {
	for _, hasTimes := range []bool{false, true} {
		profiler := start(t, perfattach.ProfilerOptions{Event: "page-faults", SamplePeriod: 1, StackBytes: 512, Timeline: hasTimes, Resource: "team=a,process.pid=1"})
		testenv.Check(t, profiler.LabelCgroup("/", "pod", "real"))
		touchAs(t, map[string]string{"endpoint": "/cart", "trace_id": strings.ToUpper(traceID), "span_id": spanID})
		touchAs(t, map[string]string{"trace_id": "no id", "span_id": spanID, "thread.id": "forged", "pod": "forged"})
		zeros := testenv.Must(syscall.Mmap(-1, 0, 1, syscall.PROT_WRITE, syscall.MAP_PRIVATE|syscall.MAP_ANON))
		testenv.Must(testenv.Closing(t, testenv.Must(os.Open("/dev/zero"))).Read(zeros))
		profile := take(t, profiler)
		lines, sums := describe(t, profile)
		const touched = `^sample samples/count \S*TouchPages\S* \[profile.frame.type=go\] `
		testenv.Match(t, lines, `^profile samples/count of page_faults \[\]$`, `profile.frame.type=kernel`,
			touched+`\[endpoint=/cart thread.id=#\d+ thread.name=\S+\] link=`+traceID+`/`+spanID+` times=`+map[bool]string{false: "0", true: "5"}[hasTimes],
			touched+`\[label_pod=forged label_thread.id=forged span_id=\w+ thread.id=#\d+ thread.name=\S+ trace_id=no id\] link=/ `,
			fmt.Sprintf(`^resource process.pid=#%d$`, os.Getpid()), `^resource process.executable.path=`+testenv.Must(os.Executable())+`$`,
			`^resource service.name=unknown_service:conformance.test$`, `^resource team=a$`, `^resource pod=real$`,
			`^mapping \[kernel\] \[process.executable.build_id.gnu=\w{40}\]$`)
		if reported := testenv.Must(profile.Info()).Reported; sums["samples/count"] != reported {
			t.Errorf("the values add up to %v, and not to %d", sums, reported)
		}
	}
}

func TestWallClockTimeIsTwoProfilesThatAddUp(t *testing.T) {
	for _, hasTimes := range []bool{false, true} {
		profiler := start(t, perfattach.ProfilerOptions{Wall: true, Timeline: hasTimes})
		time.Sleep(50 * time.Millisecond)
		profile := take(t, profiler)
		lines, sums := describe(t, profile)
		testenv.Match(t, lines, `^sample off_cpu/nanoseconds .*state=blocked`, `^sample cpu/nanoseconds .*state=running`)
		if weight := testenv.Must(profile.Info()).Weight; sums["cpu/nanoseconds"]+sums["off_cpu/nanoseconds"] != weight {
			t.Errorf("the values add up to %v, and not to %d", sums, weight)
		}
	}
}

func TestAnEmptyProfileIsValid(t *testing.T) {
	testenv.NeedCounting(t)
	profiler := testenv.Closing(t, testenv.Must(perfattach.OpenProfiler(&perfattach.ProfilerOptions{Scope: perfattach.ProfileProcess})))
	lines, _ := describe(t, take(t, profiler))
	testenv.Match(t, lines, `\Aresource service.name=unknown_service\nprofile samples/count of cpu \[\]\n\z`)
}

func TestAFileWithNoBuildIDHasItsHash(t *testing.T) {
	program := filepath.Join(t.TempDir(), "program")
	compile := exec.Command("gcc", "-xc", "-", "-o", program, "-Wl,--build-id=none")
	compile.Stdin = strings.NewReader("int main(void) { for (;;) {} }")
	testenv.Output(t, compile)
	bytes := testenv.Must(os.ReadFile(program))
	digest := sha256.Sum256(binary.BigEndian.AppendUint64(slices.Concat(bytes[:4096], bytes[len(bytes)-4096:]), uint64(len(bytes))))
	command := exec.Command(program)
	testenv.Start(t, command)
	profiler := start(t, perfattach.ProfilerOptions{PID: command.Process.Pid, SampleHz: 499})
	testenv.Eventually(t, "it is sampled", func() bool { return testenv.Must(profiler.Info()).Reported > 20 })
	lines, _ := describe(t, take(t, profiler))
	testenv.Match(t, lines, `^mapping `+program+` \[process.executable.build_id.htlhash=`+hex.EncodeToString(digest[:16])+`\]$`,
		`^sample \S+ main \[profile.frame.type=native\]`)
}

func TestAProcessContextNamesTheService(t *testing.T) {
	file := os.NewFile(uintptr(testenv.Must(unix.MemfdCreate("OTEL_CTX", 0))), "")
	testenv.Check(t, testenv.Closing(t, file).Truncate(4096))
	memory := testenv.Must(syscall.Mmap(int(file.Fd()), 0, 4096, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_PRIVATE))
	defer syscall.Munmap(memory)
	profiler := start(t, perfattach.ProfilerOptions{Event: "page-faults", SamplePeriod: 1, StackBytes: 512, ServiceName: "the default"})

	for version, name := range []string{"cart", "checkout"} {
		attribute := func(key, value string) *common.KeyValue {
			return &common.KeyValue{Key: key, Value: &common.AnyValue{Value: &common.AnyValue_StringValue{StringValue: value}}}
		}
		payload := testenv.Must(proto.Marshal(&processcontext.ProcessContext{Resource: &resource.Resource{
			Attributes: []*common.KeyValue{attribute("service.name", name), attribute("process.executable.name", "forged")},
		}}))
		binary.NativeEndian.PutUint64(memory[16:], 0)
		copy(memory[32:], payload)
		copy(memory, "OTEL_CTX")
		binary.NativeEndian.PutUint32(memory[8:], 2)
		binary.NativeEndian.PutUint32(memory[12:], uint32(len(payload)))
		binary.NativeEndian.PutUint64(memory[24:], uint64(uintptr(unsafe.Pointer(&memory[32]))))
		binary.NativeEndian.PutUint64(memory[16:], uint64(version+1))
		var lines string
		testenv.Eventually(t, "the service is "+name, func() bool {
			testenv.TouchPages(t, 1)()
			lines, _ = describe(t, take(t, profiler))
			return strings.Contains(lines, "resource service.name="+name+"\n")
		})
		testenv.Match(t, lines, `^resource process.executable.name=conformance.test$`)
	}
}

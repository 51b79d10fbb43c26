// SPDX-License-Identifier: MIT

package perfattach_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"runtime"
	"runtime/pprof"
	"strings"
	"testing"
	"testing/iotest"

	"perfattach.invalid/perfattach"
	"perfattach.invalid/perfattach/internal/testenv"
)

const oldStacks, newStacks = "app;main;parse 3\napp;main;draw 4\n", "app;main;parse 10\n"

func parse(t *testing.T, data string) *perfattach.Profile {
	return testenv.Closing(t, must(perfattach.ParseProfile([]byte(data), "old")))
}

// valuesOf sums the stacks that have a function whose name contains the text.
func valuesOf(profile *perfattach.Profile, function string) []uint64 {
	sums := make([]uint64, len(must(profile.ValueTypes())))
	for _, stack := range must(profile.Stacks()) {
		if strings.Contains(fmt.Sprint(stack.Frames), function) {
			for i, value := range stack.Values {
				sums[i] += value
			}
		}
	}
	return sums
}

func TestBytesReadersAndDescriptorsReadAlike(t *testing.T) {
	reader, writer, err := os.Pipe()
	check(t, err)
	defer reader.Close()
	must(writer.WriteString(oldStacks))
	check(t, writer.Close())
	for _, profile := range []*perfattach.Profile{
		parse(t, oldStacks),
		testenv.Closing(t, must(perfattach.ReadProfile(strings.NewReader(oldStacks), "old"))),
		testenv.Closing(t, must(perfattach.ReadProfileFD(perfattach.RawFD(reader.Fd()), "old"))),
	} {
		info := must(profile.Info())
		wantEqual(t, "the info", fmt.Sprintln(info.Title, info.Reported, info.Start.IsZero(), info.Comparison), "old 7 true false\n")
		wantEqual(t, "the end", must(profile.Stacks())[0].End, perfattach.StackUnstated)
	}
}

func TestFramesHaveTheirKindAndRuntime(t *testing.T) {
	profile := parse(t, `[{"count":1,"comm":"app","kernelStack":["fault"],"userStack":["hot","cold","main"],
		"userKinds":["jit","interpreted","native"],"userRuntimes":["jvm","jvm",""]}]`)
	var kinds []string
	for _, frame := range must(profile.Stacks())[0].Frames {
		kinds = append(kinds, frame.Kind.String()+"/"+frame.Runtime)
	}
	wantEqual(t, "the kinds", strings.Join(kinds, " "), "kernel/ jit/jvm interpreted/jvm native/")
	wantEqual(t, "the line", string(must(profile.Render(perfattach.FormatAnnotated))), "app;main;cold_[0];hot_[j];fault_[k] 1\n")
}

func TestFoldedValuesAreCountsOnlyIfTheCallerSaysSo(t *testing.T) {
	before, after := parse(t, oldStacks), parse(t, newStacks)
	wantEqual(t, "the first name", must(before.Stacks())[0].CommMayBeFunction, true)
	unsure := testenv.Closing(t, must(perfattach.CompareProfiles(before, after)))
	sure := testenv.Closing(t, must(perfattach.CompareCounts(before, after)))
	wantEqual(t, "the unknown units", fmt.Sprint(must(unsure.Info()).UnknownUnit, must(sure.Info()).UnknownUnit), "true false")
}

func TestBadProfilesAreRefused(t *testing.T) {
	_, err := perfattach.ParseProfile([]byte("\x1f\x8b\x08 cut"), "cut.pb.gz")
	wantError(t, err, perfattach.ReasonSyntax)
	testenv.Match(t, err.Error(), `cut\.pb\.gz`)
	wantError(t, errorOf(perfattach.ReadProfile(iotest.ErrReader(io.ErrClosedPipe), "")), io.ErrClosedPipe)
	open, closed := parse(t, oldStacks), parse(t, oldStacks)
	check(t, closed.Close())
	wantError(t, errorOf(perfattach.MergeProfiles(open, closed)), perfattach.ErrClosed)
	wantError(t, errorOf(perfattach.MergeProfiles()), perfattach.ReasonInvalidArgument)
	wantError(t, errorOf(perfattach.CompareProfiles(open, nil)), perfattach.ReasonInvalidArgument)
}

func TestMergeAndCompare(t *testing.T) {
	before, after := parse(t, oldStacks), parse(t, newStacks)
	merged := testenv.Closing(t, must(perfattach.MergeProfiles(before, after, after)))
	comparison := testenv.Closing(t, must(perfattach.CompareProfiles(before, after)))
	check(t, before.Close())
	check(t, after.Close())
	wantEqual(t, "a merged stack", valuesOf(merged, "parse")[0], 23)
	wantEqual(t, "the merged samples", must(merged.ValueTypes())[0], perfattach.ValueType{Name: "samples", Total: 27})
	wantEqual(t, "a comparison", must(comparison.Info()).Comparison, true)
	wantEqual(t, "its values", fmt.Sprint(valuesOf(comparison, "parse"), valuesOf(comparison, "draw")), "[10 10 3 3] [0 0 4 4]")
}

func TestAProfileOfGosOwnIsRead(t *testing.T) {
	var data bytes.Buffer
	check(t, pprof.Lookup("goroutine").WriteTo(&data, 0))
	values := valuesOf(parse(t, data.String()), t.Name())
	wantEqual(t, "this test's goroutines", values[len(values)-1], 1)
}

func TestSeveralEventsAndTheTitleSurviveAFile(t *testing.T) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	profiler := startProfiler(t, perfattach.ProfilerOptions{
		Scope: perfattach.ProfileThread, Event: "{page-faults,minor-faults}", SamplePeriod: 10, Title: "faults",
		FramePointers: true, // Copies of the stack could fill the buffer of a loaded machine.
	})
	testenv.TouchPages(t, pages)()
	check(t, profiler.Stop())
	taken := testenv.Closing(t, must(profiler.Take(context.Background())))
	for _, profile := range []*perfattach.Profile{taken, parse(t, string(must(taken.Render(perfattach.FormatPprof))))} {
		wantEqual(t, "the title", must(profile.Info()).Title, "faults")
		testenv.Match(t, fmt.Sprint(must(profile.ValueTypes())), `^\[{samples  \d+} {page-faults  \d+} {minor-faults  \d+}\]$`)
		for _, faults := range valuesOf(profile, "TouchPages")[1:] {
			if faults < pages*0.9 || faults > pages*1.1 {
				t.Errorf("got %d faults, want %d", faults, pages)
			}
		}
	}
}

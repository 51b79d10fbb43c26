// SPDX-License-Identifier: MIT

package perfattach_test

import (
	"encoding/json"
	"fmt"
	"runtime"
	"testing"
	"time"

	"perfattach.invalid/perfattach"
	"perfattach.invalid/perfattach/internal/testenv"
)

func countOf(t *testing.T, event, value int, state perfattach.State) (count perfattach.Count) {
	const layout = `{"Event": %d, "Value": %d, "Raw": %[2]d, "EnabledNS": 1, "RunningNS": 1, "State": %d}`
	check(t, json.Unmarshal([]byte(fmt.Sprintf(layout, event, value, state)), &count))
	return count
}

func TestMetricsOfKnownCounts(t *testing.T) {
	metrics := testenv.Closing(t, must(perfattach.OpenMetrics("half=page-faults / 2,rate=half / duration_time")))
	wantEqual(t, "the events", metrics.EventCount(), 1)
	wantEqual(t, "a name", metrics.List()[1].Name, "rate")
	compute := func(elapsed time.Duration, counts ...perfattach.Count) string {
		return fmt.Sprint(must(metrics.Compute(counts, elapsed)))
	}
	exact, scaled := countOf(t, 0, 5, perfattach.StateExact), countOf(t, 0, 3, perfattach.StateScaled)
	wantEqual(t, "exact", compute(2*time.Second, exact, countOf(t, 1, 99, perfattach.StateExact)), "[half: 2.5 rate: 1.25]")
	wantEqual(t, "summed", compute(0, exact, scaled), "[half: 4 (scaled) rate: not_counted]")
	wantEqual(t, "no rows", compute(time.Second), "[half: not_counted rate: not_counted]")

	values := must(metrics.Compute([]perfattach.Count{exact}, 0))
	encoded := must(json.Marshal(values))
	testenv.Match(t, string(encoded), `"Value":2.5,"Name":"half".*"Value":null,"Name":"rate"`)
	var decoded []perfattach.MetricValue
	check(t, json.Unmarshal(encoded, &decoded))
	wantEqual(t, "decoded", decoded[0], values[0])

	wantError(t, errorOf(metrics.Compute(nil, -1)), perfattach.ReasonInvalidArgument)
	check(t, metrics.Close())
	wantError(t, errorOf(metrics.Compute(nil, 0)), perfattach.ErrClosed)
	wantError(t, errorOf(perfattach.OpenMetrics("a=(page-faults")), perfattach.ReasonSyntax)
}

func TestTheSetOfSomeMetricsIsBestEffort(t *testing.T) {
	testenv.NeedCounting(t)
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	metrics := testenv.Closing(t, must(perfattach.OpenMetrics("faults=page-faults,ipc")))
	set := testenv.Closing(t, must(metrics.OpenSet(&perfattach.SetOptions{Scope: perfattach.ScopeThread})))
	check(t, set.Start())
	testenv.TouchPages(t, pages)()
	values := must(metrics.Compute(must(set.Read(perfattach.AllGroups, nil)), 0))
	if faults, _ := values[0].Value(); faults < pages || faults > pages*1.1 {
		t.Errorf("got %v, want %d", values[0], pages)
	}
	if ipc, counted := values[1].Value(); counted && ipc <= 0 || !counted && must(set.Explain(values[1].Event)) == nil {
		t.Errorf("%v is neither a value nor explained", values[1])
	}
}

func TestTheCatalogListsMetrics(t *testing.T) {
	testenv.Match(t, fmt.Sprintf("%+v", must(perfattach.Catalog(perfattach.KindMetric))), `Name:cpus-utilised [^{}]* Kind:metric `)
}

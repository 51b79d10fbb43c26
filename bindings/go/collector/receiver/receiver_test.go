// SPDX-License-Identifier: MIT

// Package receiver sends profiles to the OpenTelemetry collector's own receiver.
package receiver

import (
	"context"
	"net"
	"runtime/pprof"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/consumer/consumertest"
	"go.opentelemetry.io/collector/pdata/pprofile"
	"go.opentelemetry.io/collector/receiver/otlpreceiver"
	"go.opentelemetry.io/collector/receiver/receivertest"
	"go.opentelemetry.io/collector/receiver/xreceiver"

	"perfattach.invalid/perfattach"
	"perfattach.invalid/perfattach/internal/testenv"
	"perfattach.invalid/perfattach/push"
)

func startReceiver(t *testing.T) (url string, sink *consumertest.ProfilesSink) {
	free := testenv.Must(net.Listen("tcp", "127.0.0.1:0"))
	testenv.Check(t, free.Close())
	factory, sink := otlpreceiver.NewFactory().(xreceiver.Factory), new(consumertest.ProfilesSink)
	config := factory.CreateDefaultConfig()
	testenv.Check(t, confmap.NewFromStringMap(map[string]any{"protocols::http::endpoint": free.Addr().String()}).Unmarshal(config))
	receiver := testenv.Must(factory.CreateProfiles(t.Context(), receivertest.NewNopSettings(factory.Type()), config, sink))
	testenv.Check(t, receiver.Start(t.Context(), componenttest.NewNopHost()))
	t.Cleanup(func() { testenv.Check(t, receiver.Shutdown(context.Background())) })
	return "http://" + free.Addr().String(), sink
}

// touches returns the samples that are in TouchPages and have the trace.
func touches(request pprofile.Profiles, trace string) (count int64) {
	d := request.Dictionary()
	for _, process := range request.ResourceProfiles().All() {
		for _, sample := range process.ScopeProfiles().At(0).Profiles().At(0).Samples().All() {
			lines := d.LocationTable().At(int(d.StackTable().At(int(sample.StackIndex())).LocationIndices().At(0))).Lines()
			if lines.Len() > 0 && d.LinkTable().At(int(sample.LinkIndex())).TraceID().String() == trace &&
				strings.Contains(d.StringTable().At(int(d.FunctionTable().At(int(lines.At(0).FunctionIndex())).NameStrindex())), "TouchPages") {
				count += sample.Values().At(0)
			}
		}
	}
	return count
}

func TestEverySampleArrivesOnceWithItsTrace(t *testing.T) {
	testenv.NeedRoot(t)
	url, sink := startReceiver(t)
	t.Setenv("OTEL_EXPORTER_OTLP_COMPRESSION", "gzip")
	t.Setenv("OTEL_SERVICE_NAME", "shop")
	pusher := testenv.Must(push.Start(&push.Options{
		URL: url, Interval: 20 * time.Millisecond, OnError: func(err error) { t.Error(err) },
		Profiler: &perfattach.ProfilerOptions{Event: "page-faults", SamplePeriod: 1, StackBytes: 512},
	}))
	const trace = "0af7651916cd43dd8448eb211c80319c"
	var touched int64
	pprof.Do(t.Context(), pprof.Labels("trace_id", trace, "span_id", "b7ad6b7169203331"), func(context.Context) {
		for ; pusher.Stats().Sent < 10; touched += 3 {
			testenv.TouchPages(t, 3)()
			time.Sleep(time.Millisecond)
		}
	})
	testenv.Check(t, pusher.Shutdown(t.Context()))

	var arrived int64
	var end uint64
	for _, request := range sink.AllProfiles() {
		arrived += touches(request, trace)
		process := request.ResourceProfiles().At(0)
		profile := process.ScopeProfiles().At(0).Profiles().At(0)
		if name, _ := process.Resource().Attributes().Get("service.name"); name.Str() != "shop" || uint64(profile.Time()) < end {
			t.Errorf("the service %q has a profile from %d, after one until %d", name.Str(), profile.Time(), end)
		}
		end = uint64(profile.Time()) + profile.DurationNano()
	}
	if stats := pusher.Stats(); arrived != touched || stats.Sent != uint64(len(sink.AllProfiles())) {
		t.Errorf("%d of %d samples arrived in %d requests: %+v", arrived, touched, len(sink.AllProfiles()), stats)
	}
}

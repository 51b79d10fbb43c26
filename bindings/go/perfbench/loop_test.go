// SPDX-License-Identifier: MIT

//go:build go1.24

package perfbench

import (
	"testing"

	"perfattach.invalid/perfattach/internal/testenv"
)

func BenchmarkLoop(b *testing.B) {
	testenv.TouchPages(b, operations*pages)()
	Count(b)
	for b.Loop() {
		testenv.TouchPages(b, pages)()
	}
}

func TestLoop(t *testing.T) { wantFaults(t, run(t, "Loop"), "Loop") }

// SPDX-License-Identifier: MIT
module perfattach.invalid/perfattach/peers

go 1.19

require (
	github.com/cilium/ebpf v0.11.0
	github.com/hodgesds/perf-utils v0.7.0
	golang.org/x/perf v0.0.0-20230717203022-1ba3a21238c9
	golang.org/x/sys v0.22.0
	perfattach.invalid/perfattach v0.0.0
)

require (
	github.com/aclements/go-moremath v0.0.0-20210112150236-f10218a38794 // indirect
	go.uber.org/atomic v1.7.0 // indirect
	go.uber.org/multierr v1.6.0 // indirect
	golang.org/x/exp v0.0.0-20230224173230-c95f2b4c22f2 // indirect
)

replace perfattach.invalid/perfattach => ../

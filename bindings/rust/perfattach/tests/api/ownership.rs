// SPDX-License-Identifier: MIT
//! What the owning types promise about threads, forks, descriptors and allocation.

use crate::support::*;
use perfattach::{Catalog, Error, Measurer, Meter, MeterRead, Profile, Profiler, Reason};
use perfattach::{Scope, Set, SetRead, Snapshot};
use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::path::PathBuf;
use std::{fs, thread};

thread_local!(static ALLOCATIONS: Cell<usize> = const { Cell::new(0) });

struct CountingAllocator;

unsafe impl GlobalAlloc for CountingAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.with(|count| count.set(count.get() + 1));
        System.alloc(layout)
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        System.dealloc(memory, layout)
    }
}

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;

#[track_caller]
fn assert_only_the_first_allocates(mut read: impl FnMut()) {
    let mut allocations = || {
        let before = ALLOCATIONS.with(Cell::get);
        read();
        ALLOCATIONS.with(Cell::get) - before
    };
    assert_ne!(allocations(), 0);
    assert_eq!((0..100).map(|_| allocations()).sum::<usize>(), 0);
}

#[test]
fn a_set_reuses_the_callers_memory() -> Outcome {
    require!(perf);
    let set = Set::open(Scope::CurrentThread, "{task-clock,page-faults}")?;
    set.start()?;
    let mut counts = Vec::new();
    assert_only_the_first_allocates(|| set.read_into(SetRead::new(), &mut counts).unwrap());
    Ok(())
}

#[test]
fn a_region_reuses_the_callers_memory() -> Outcome {
    require!(perf);
    let (measurer, mut counts) = (Measurer::open("{task-clock,page-faults}")?, Vec::new());
    assert_only_the_first_allocates(|| measurer.enter(&mut counts).unwrap().end().unwrap());
    Ok(())
}

#[test]
fn a_meter_reuses_the_callers_memory() -> Outcome {
    require!(cgroups);
    let cgroup = TestCgroup::new();
    let meter = Meter::builder().root(&cgroup.folder).open("page-faults")?;
    meter.start()?;
    let (mut counts, mut snapshot, read) = (Vec::new(), Snapshot::new()?, MeterRead::new());
    assert_only_the_first_allocates(|| meter.read_totals(read, &mut counts).map(drop).unwrap());
    assert_only_the_first_allocates(|| meter.read_cgroups(read, &mut snapshot).unwrap());
    Ok(())
}

#[test]
fn threads_share_a_set_and_another_drops_it() -> Outcome {
    fn is_send_and_sync<T: Send + Sync>() {}
    is_send_and_sync::<(Set, Meter, Snapshot, Profiler, Profile, Catalog, Error)>();

    require!(perf);
    let set = Set::open(Scope::CurrentThread, "page-faults")?;
    let take_deltas = || {
        let mut counts = Vec::new();
        let delta = |_| {
            set.read_into(SetRead::new().delta(), &mut counts).unwrap();
            counts[0].raw()
        };
        (0..2000).map(delta).sum::<u64>()
    };
    set.start()?;
    let shared: u64 = thread::scope(|scope| {
        let readers = [scope.spawn(take_deltas), scope.spawn(take_deltas)];
        touch_pages();
        readers.into_iter().map(|reader| reader.join().unwrap()).sum()
    });
    set.stop()?;
    let sum = shared + take_deltas();
    assert_about_pages(Some(sum));
    assert_eq!(thread::spawn(move || set.read()).join().unwrap()?[0].value(), Some(sum));
    Ok(())
}

#[test]
fn dropping_closes_every_descriptor_and_thread() -> Outcome {
    require!(root);
    in_own_process("ownership::dropping_closes_every_descriptor_and_thread", PathBuf::new, |_| {
        let census = || {
            ["fd", "task"].map(|name| fs::read_dir(format!("/proc/self/{name}")).unwrap().count())
        };
        let before = census();
        let set = Set::builder(Scope::System).watch_cpus(true).open("cpu-clock")?;
        let profiler = Profiler::open(Scope::CurrentProcess)?;
        let owners = (set.descriptors()?, profiler.take()?, Meter::builder().open("cpu-clock")?);
        assert!(census() > before);
        drop((set, profiler, owners));
        // A joined thread stays in procfs for a moment.
        spin_until(|| census() == before);
        Ok(())
    })
}

#[test]
fn a_forked_child_leaves_the_parents_set_running() -> Outcome {
    require!(perf);
    in_own_process("ownership::a_forked_child_leaves_the_parents_set_running", PathBuf::new, |_| {
        let mut set = Some(Set::open(Scope::CurrentThread, "page-faults")?);
        set.as_ref().unwrap().start()?;
        in_forked_child(|| {
            assert_eq!(set.take().unwrap().stop().unwrap_err().reason(), Reason::Forked);
        });
        touch_pages();
        assert_about_pages(set.unwrap().read()?[0].value());
        Ok(())
    })
}

// SPDX-License-Identifier: MIT
//! One read of a running group of four software events on the calling thread, and then a region.

use perf_event::events::Software;
use perf_event::{Builder, ReadFormat};
use perfattach::{sys, CountFlags, Measurer, Scope, Set, SetRead};
use std::error::Error;
use std::ffi::CString;
use std::future::{pending, Future};
use std::hint::black_box;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::pin::pin;
use std::ptr::{null, null_mut};
use std::task::{Context, Waker};
use std::time::Instant;

/// None of these needs kernel mode, so an ordinary user can run this.
const EVENTS: &str = "{task-clock,page-faults,minor-faults,major-faults}";
const ROUNDS: usize = 3000;
const READS_PER_TURN: u32 = 200;
const TARGET: f64 = 1.04;
const REGION_TARGET: f64 = 1.2;
/// Each implementation runs after each of the others equally often.
const ORDERS: [[usize; 4]; 4] = [[0, 1, 3, 2], [1, 2, 0, 3], [2, 3, 1, 0], [3, 0, 2, 1]];

extern "C" {
    fn read(fd: i32, words: *mut u64, size: usize) -> isize;
}

#[inline(always)]
fn read_bare(leader: BorrowedFd) {
    let mut words = [0; 3 + 4]; // The number of events, two times, the counts.
    let size = size_of_val(&words);
    // SAFETY: the buffer has that size.
    assert_eq!(unsafe { read(leader.as_raw_fd(), words.as_mut_ptr(), size) }, size as isize);
}

/// Returns a function that runs one batch of reads and returns the nanoseconds per read.
fn timed(mut read: impl FnMut()) -> impl FnMut() -> f64 {
    move || {
        let start = Instant::now();
        for _ in 0..READS_PER_TURN {
            read();
        }
        start.elapsed().as_nanos() as f64 / f64::from(READS_PER_TURN)
    }
}

fn quartiles(values: impl Iterator<Item = f64>) -> [f64; 3] {
    let mut values: Vec<f64> = values.collect();
    values.sort_by(f64::total_cmp);
    [1, 2, 3].map(|quarter| values[values.len() * quarter / 4])
}

/// The same read through the raw layer, to tell the C library's cost from the safe crate's.
fn raw_reads() -> impl FnMut() -> f64 {
    let library = sys::Library::load().unwrap();
    let options = sys::perf_set_opts {
        size: size_of::<sys::perf_set_opts>() as u32,
        scope: sys::PERF_SET_SCOPE_THREAD,
        ..Default::default()
    };
    let (events, mut set) = (CString::new(EVENTS).unwrap(), null_mut());
    // SAFETY: the arguments outlive the calls. The set stays open until the process ends.
    unsafe {
        let open = library.perf_set_open.unwrap();
        assert_eq!(open(events.as_ptr(), &options, &mut set, null_mut()), 0);
        assert_eq!(library.perf_set_start.unwrap()(set, null_mut()), 0);
    }
    let read = library.perf_set_group_read.unwrap();
    let mut counts = [sys::perf_set_count::default(); 4];
    let size = size_of_val(&counts[0]);
    // SAFETY: the set is open, and the array has that shape.
    timed(move || assert_eq!(unsafe { read(set, 0, counts.as_mut_ptr(), 4, size, null_mut()) }, 4))
}

/// A name, a target for its ratio if it has one, and what `timed` returned.
type Contender<'a> = (&'a str, Option<f64>, &'a mut dyn FnMut() -> f64);

/// Prints each contender's cost, and its ratio to the first.
fn compare(what: &str, contenders: [Contender; 4]) {
    let mut rounds = vec![[0.0; 4]; ROUNDS];
    for (costs, order) in rounds.iter_mut().zip(ORDERS.iter().cycle()) {
        for &contender in order {
            costs[contender] = contenders[contender].2();
        }
    }

    println!("Medians of {ROUNDS} interleaved turns of {READS_PER_TURN} {what} of a group of four");
    println!("{:14} {:>8} {:>10}  quartiles", "", "ns", "to bare");
    for (index, (name, target, _)) in contenders.into_iter().enumerate() {
        let [_, cost, _] = quartiles(rounds.iter().map(|costs| costs[index]));
        let [low, ratio, high] = quartiles(rounds.iter().map(|costs| costs[index] / costs[0]));
        print!("{name:14} {cost:8.1} {ratio:9.3}x  {low:.3} to {high:.3}");
        if let Some(target) = target {
            print!("  target {target}x: {}", if ratio <= target { "met" } else { "MISSED" });
        }
        println!();
    }
}

/// The same region through the raw layer.
fn raw_regions() -> impl FnMut() -> f64 {
    let library = sys::Library::load().unwrap();
    let (events, mut measurer) = (CString::new(EVENTS).unwrap(), null_mut());
    let open = library.perfattach_measurer_open.unwrap();
    // SAFETY: the arguments outlive the call. The measurer stays open until the process ends.
    assert_eq!(unsafe { open(events.as_ptr(), null(), &mut measurer, null_mut()) }, 4);
    let begin = library.perfattach_measurer_begin.unwrap();
    let end = library.perfattach_measurer_end.unwrap();
    let size = size_of::<sys::perf_set_count>();
    timed(move || {
        let mut counts = [sys::perf_set_count::default(); 4];
        // SAFETY: the measurer is open, and the array has that shape.
        unsafe {
            assert_eq!(begin(measurer, counts.as_mut_ptr(), 4, size, null_mut()), 4);
            assert_eq!(end(measurer, counts.as_mut_ptr(), 4, size, null_mut()), 4);
        }
    })
}

fn compare_regions(leader: BorrowedFd) -> perfattach::Result<()> {
    let (measurer, mut counts) = (Measurer::open(EVENTS)?, Vec::new());
    let mut bare = timed(|| {
        read_bare(leader);
        read_bare(leader);
    });
    let mut guard = timed(|| {
        measurer.enter(&mut counts).unwrap().end().unwrap();
        black_box(&counts);
    });
    let mut future = pin!(measurer.wrap(pending::<()>()));
    let mut context = Context::from_waker(Waker::noop());
    let mut poll = timed(|| assert!(future.as_mut().poll(&mut context).is_pending()));
    compare(
        "regions",
        [
            ("two read()", None, &mut bare),
            ("C calls", None, &mut raw_regions()),
            ("Region", Some(REGION_TARGET), &mut guard),
            ("Measured::poll", Some(REGION_TARGET), &mut poll),
        ],
    );
    Ok(())
}

fn main() -> Result<(), Box<dyn Error>> {
    let set = Set::open(Scope::CurrentThread, EVENTS)?;
    set.start()?;
    let mut counts = set.read()?;
    let user_only = counts.iter().any(|count| count.flags().contains(CountFlags::USER_ONLY));
    let mut ours = timed(|| {
        set.read_into(SetRead::new().group(0), &mut counts).unwrap();
        black_box(&counts);
    });

    // The set's own leader, so that the kernel does the same work.
    let leader = set.descriptors_of(0)?.remove(0).fd;
    let mut bare = timed(|| read_bare(leader.as_fd()));

    // A perf-event2 `Group` has a fifth event as its leader, so the first of the four leads here.
    let format = ReadFormat::GROUP | ReadFormat::ID;
    let format = format | ReadFormat::TOTAL_TIME_ENABLED | ReadFormat::TOTAL_TIME_RUNNING;
    let mut group =
        Builder::new(Software::TASK_CLOCK).exclude_kernel(user_only).read_format(format).build()?;
    let _members = [Software::PAGE_FAULTS, Software::PAGE_FAULTS_MIN, Software::PAGE_FAULTS_MAJ]
        .map(|event| {
            Builder::new(event).exclude_kernel(user_only).build_with_group(&mut group).unwrap()
        });
    group.enable_group()?;
    let mut peer = timed(|| assert_eq!(black_box(group.read_group().unwrap()).len(), 4));

    compare(
        "reads",
        [
            ("bare read()", None, &mut bare),
            ("C call", None, &mut raw_reads()),
            ("perfattach", Some(TARGET), &mut ours),
            ("perf-event2", None, &mut peer),
        ],
    );
    println!();
    Ok(compare_regions(leader.as_fd())?)
}

// SPDX-License-Identifier: MIT
//! One read of a running group of four software events on the calling thread.

use perf_event::events::Software;
use perf_event::{Builder, ReadFormat};
use perfattach::{sys, CountFlags, Scope, Set, SetRead};
use std::error::Error;
use std::ffi::CString;
use std::hint::black_box;
use std::os::fd::AsRawFd;
use std::ptr::null_mut;
use std::time::Instant;

/// None of these needs kernel mode, so an ordinary user can run this.
const EVENTS: &str = "{task-clock,page-faults,minor-faults,major-faults}";
const ROUNDS: usize = 3000;
const READS_PER_TURN: u32 = 200;
const TARGET: f64 = 1.05;
/// Each implementation runs after each of the others equally often.
const ORDERS: [[usize; 4]; 4] = [[0, 1, 3, 2], [1, 2, 0, 3], [2, 3, 1, 0], [3, 0, 2, 1]];

extern "C" {
    fn read(fd: i32, words: *mut u64, size: usize) -> isize;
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
    let mut words = [0; 3 + 4]; // The number of events, two times, the counts.
    let mut bare = timed(|| {
        let size = size_of_val(&words);
        // SAFETY: the buffer has that size.
        assert_eq!(unsafe { read(leader.as_raw_fd(), words.as_mut_ptr(), size) }, size as isize);
    });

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

    let turns: [&mut dyn FnMut() -> f64; 4] = [&mut bare, &mut raw_reads(), &mut ours, &mut peer];
    let mut rounds = vec![[0.0; 4]; ROUNDS];
    for (costs, order) in rounds.iter_mut().zip(ORDERS.iter().cycle()) {
        for &contender in order {
            costs[contender] = turns[contender]();
        }
    }

    println!("Medians of {ROUNDS} interleaved turns of {READS_PER_TURN} reads of a group of four");
    println!("{:12} {:>8} {:>10}  quartiles", "", "ns/read", "to bare");
    for (index, name) in
        ["bare read()", "C call", "perfattach", "perf-event2"].into_iter().enumerate()
    {
        let [_, cost, _] = quartiles(rounds.iter().map(|costs| costs[index]));
        let [low, ratio, high] = quartiles(rounds.iter().map(|costs| costs[index] / costs[0]));
        print!("{name:12} {cost:8.1} {ratio:9.3}x  {low:.3} to {high:.3}");
        if name == "perfattach" {
            print!("  target {TARGET}x: {}", if ratio <= TARGET { "met" } else { "MISSED" });
        }
        println!();
    }
    Ok(())
}

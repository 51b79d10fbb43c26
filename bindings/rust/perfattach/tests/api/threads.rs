// SPDX-License-Identifier: MIT
//! Rows for each thread.

use crate::support::*;
use perfattach::{CountFlags, Reason, Scope, Set};
use std::path::PathBuf;
use std::{process, thread};

#[test]
fn each_thread_has_its_own_rows() -> Outcome {
    require!(perf);
    in_own_process("threads::each_thread_has_its_own_rows", PathBuf::new, |_| {
        let set =
            Set::builder(Scope::CurrentProcess).per_thread(true).open("task-clock,page-faults")?;
        set.start()?;
        touch_pages();
        let work = || {
            touch_pages();
            thread_id()
        };
        let worker = thread::Builder::new().name("worker".into()).spawn(work)?.join().unwrap();
        let find = |delta: bool, tid| {
            let threads = if delta { set.delta_per_thread() } else { set.read_per_thread() };
            threads.unwrap().into_iter().find(|thread| thread.tid == tid)
        };
        let has_ended = |flags: CountFlags| flags.contains(CountFlags::ENDED);
        spin_until(|| find(false, worker).iter().any(|it| has_ended(it.counts[1].flags())));
        let ended = find(false, worker).unwrap();
        assert_eq!((ended.pid, ended.name.as_str()), (process::id(), "worker"));
        assert!(set.info()?.threads >= 2);

        assert_about_pages(find(true, thread_id()).unwrap().counts[1].value());
        touch_pages();
        assert_about_pages(find(true, thread_id()).unwrap().counts[1].value());
        let total = find(false, thread_id()).unwrap().counts[1].value();
        assert_about_pages(total.map(|both| both - PAGES));
        assert!(find(true, worker).is_none());
        Ok(())
    })
}

#[test]
fn rows_need_the_option() -> Outcome {
    require!(perf);
    let set = Set::open(Scope::CurrentProcess, "page-faults")?;
    assert_eq!(set.read_per_thread().unwrap_err().reason(), Reason::InvalidArgument);
    Ok(())
}

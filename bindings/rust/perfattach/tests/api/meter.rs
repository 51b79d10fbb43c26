// SPDX-License-Identifier: MIT
//! Counting cgroups with a meter.

use crate::support::*;
use perfattach::{Cgroup, CountFlags, Meter, MeterMethod, MeterRead, Reason, Snapshot};
use std::path::PathBuf;
use std::time::Duration;

const EVENTS: &str = "{cpu-clock,page-faults}";

fn find(snapshot: &Snapshot, id: u64) -> Option<Cgroup<'_>> {
    snapshot.cgroups().find(|cgroup| cgroup.id == id)
}

fn faults(snapshot: &Snapshot, id: u64) -> Option<u64> {
    let rows = find(snapshot, id).unwrap().counts.iter().filter(|count| count.event() == 1);
    rows.filter_map(|count| count.value()).reduce(|sum, value| sum + value)
}

const UNTRACED: &str = "the kernel left a context switch untraced";

fn read_unmixed(meter: &Meter, read: MeterRead, snapshot: &mut Snapshot) -> Outcome {
    meter.read_cgroups(read, snapshot)?;
    let mut counts = snapshot.cgroups().flat_map(|cgroup| cgroup.counts);
    match counts.any(|count| count.flags().contains(CountFlags::MIXED)) {
        true => Err(UNTRACED.into()),
        false => Ok(()),
    }
}

/// Starts a test over when the machine has spoilt it.
fn until_unmixed(test: impl Fn() -> Outcome) -> Outcome {
    let is_spoilt =
        |outcome: &Outcome| matches!(outcome, Err(error) if error.to_string() == UNTRACED);
    (0..10).map(|_| test()).find(|outcome| !is_spoilt(outcome)).expect(UNTRACED)
}

fn charges_cgroups(method: MeterMethod) -> Outcome {
    let container = "0123456789abcdef".repeat(4);
    let root = TestCgroup::new();
    let (busy, quiet) = (root.child(&format!("docker-{container}.scope")), root.child("quiet"));
    let (busy_id, read) = (busy.id(), MeterRead::new());
    let meter = Meter::builder().root(&root.folder).method(method).open(EVENTS)?;
    meter.start()?;
    let info = meter.info()?;
    assert_eq!((info.events, info.method, info.running, info.fallback), (2, method, true, None));
    assert_eq!(meter.events()?[1].name, "page-faults");

    let mut snapshot = Snapshot::new()?;
    assert_eq!(snapshot.cgroups().len(), 0);
    busy.run(touch_pages);
    read_unmixed(&meter, read.delta(), &mut snapshot)?;
    assert_eq!(snapshot.cgroups().len(), 3);
    assert_about_pages(faults(&snapshot, busy_id));
    assert_about_pages(faults(&snapshot, root.id()));
    assert_eq!(faults(&snapshot, quiet.id()), None);
    let cgroup = find(&snapshot, busy_id).unwrap();
    assert_eq!(cgroup.container_id, container);
    assert!(busy.folder.ends_with(&cgroup.path[1..]) && !cgroup.removed, "{cgroup:?}");

    let earlier = snapshot.time();
    busy.run(touch_pages);
    read_unmixed(&meter, read.delta().per_cpu(), &mut snapshot)?;
    assert!(snapshot.time() > earlier);
    assert_eq!(find(&snapshot, busy_id).unwrap().counts.len(), 2 * info.cpus);
    assert_about_pages(faults(&snapshot, busy_id));

    drop(busy);
    spin_until(|| {
        meter.read_cgroups(read, &mut snapshot).unwrap();
        find(&snapshot, busy_id).unwrap().removed
    });
    drop(meter);
    assert_about_pages(faults(&snapshot, busy_id).map(|total| total / 2));
    assert!(find(&snapshot, busy_id).unwrap().counts[1].flags().contains(CountFlags::ENDED));
    Ok(())
}

#[test]
fn bpf_charges_cgroups() -> Outcome {
    require!(cgroups);
    in_own_process("meter::bpf_charges_cgroups", PathBuf::new, |_| {
        until_unmixed(|| charges_cgroups(MeterMethod::Bpf))
    })
}

#[test]
fn events_charge_cgroups() -> Outcome {
    require!(cgroups);
    in_own_process("meter::events_charge_cgroups", PathBuf::new, |_| {
        charges_cgroups(MeterMethod::Events)
    })
}

fn lists_and_overflows() -> Outcome {
    let root = TestCgroup::new();
    let listed = root.child("listed");
    let list = Meter::builder().cgroups([&listed.folder]).open(EVENTS)?;
    let table = Meter::builder().root(&root.folder).max_cgroups(2).open(EVENTS)?;
    list.start()?;
    table.start()?;
    let extra = root.child("extra");
    listed.run(touch_pages);
    extra.run(touch_pages);

    let mut snapshot = Snapshot::new()?;
    read_unmixed(&list, MeterRead::new(), &mut snapshot)?;
    assert_eq!((snapshot.cgroups().len(), snapshot.overflowed()), (1, 0));
    assert_about_pages(faults(&snapshot, listed.id()));
    read_unmixed(&table, MeterRead::new(), &mut snapshot)?;
    let last = snapshot.cgroups().next_back().unwrap();
    assert!(last.overflow && snapshot.overflowed() == 1, "{snapshot:?}");
    assert_about_pages(last.counts[1].value());

    in_forked_child(|| {
        let error = table.read_cgroups(MeterRead::new(), &mut snapshot).unwrap_err();
        assert_eq!((error.reason(), snapshot.cgroups().len()), (Reason::Forked, 0));
    });
    Ok(())
}

#[test]
fn watches_a_list_or_reports_overflow() -> Outcome {
    require!(cgroups);
    in_own_process("meter::watches_a_list_or_reports_overflow", PathBuf::new, |_| {
        until_unmixed(lists_and_overflows)
    })
}

#[test]
fn totals_are_fresh_or_cached() -> Outcome {
    require!(root);
    let meter = Meter::builder().max_age(Duration::from_secs(3600)).open(EVENTS)?;
    let (mut counts, read) = (Vec::new(), MeterRead::new());
    meter.read_totals(read, &mut counts)?;
    assert_eq!(counts[1].value(), None);
    assert_eq!(meter.explain(1)?.unwrap().reason(), Reason::Idle);

    meter.start()?;
    touch_pages();
    let fresh = meter.read_totals(read, &mut counts)?;
    assert!(counts[1].value() >= Some(PAGES));
    assert_eq!(meter.explain(1)?, None);
    let cached = meter.read_totals(read.cached().per_cpu(), &mut counts)?;
    assert_eq!(counts.len(), 2 * meter.info()?.cpus);
    assert!(cached >= fresh && meter.read_totals(read, &mut counts)? > cached);
    meter.stop()?;
    assert!(!meter.info()?.running);
    Ok(())
}

#[test]
fn an_age_of_zero_is_not_taken_for_the_default() {
    let error = Meter::builder().max_age(Duration::ZERO).open(EVENTS).unwrap_err();
    assert!(error.message().contains("max_age"), "{error}");
}

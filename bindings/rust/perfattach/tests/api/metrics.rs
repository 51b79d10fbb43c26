// SPDX-License-Identifier: MIT
//! Metrics over known counts.

use crate::support::*;
use perfattach::{Catalog, EventKind, Metrics, Reason, Scope, State};
use std::time::Duration;

#[test]
fn formulas_turn_counts_into_values() -> Outcome {
    require!(perf);
    let metrics = Metrics::open("half=page-faults / 2,rate=half / duration_time,cpus-utilised")?;
    let list: Vec<_> = metrics.list().collect();
    assert_eq!((list.len(), list[1].name, list[2].unsupported), (3, "rate", None));
    assert!(list[2].formula.contains("duration_time") && !list[2].description.is_empty());
    let set = metrics.open_set(Scope::CurrentThread)?;
    assert_eq!(set.info()?.events, metrics.event_count());

    let before = metrics.compute(&set.read()?, Duration::from_secs(1))?;
    assert_eq!((before[0].value, before[0].state), (None, State::NotCounted));
    assert_eq!(format!("{:.2}", before[0]), "<not counted>");
    assert_eq!(set.events()?[before[0].event.unwrap()].name, "page-faults");

    set.start()?;
    touch_pages();
    set.stop()?;
    let counts = set.read()?;
    let values = metrics.compute(&counts, Duration::from_secs(4))?;
    let half = values[0].value.unwrap();
    assert_about_pages(Some((half * 2.0) as u64));
    assert_eq!(
        (values[1].name, values[1].value, values[1].event),
        ("rate", Some(half / 4.0), None)
    );
    assert_eq!(format!("{:.2}", values[0]), format!("{half:.2}"));
    assert_eq!(metrics.compute(&counts, Duration::ZERO)?[1].value, None);
    assert_eq!(metrics.compute(&[], Duration::ZERO)?[0].value, None);
    Ok(())
}

#[test]
fn a_bad_list_is_refused() {
    for (list, reason) in [("a=(page-faults", Reason::Syntax), ("ipc\0", Reason::InvalidArgument)] {
        assert_eq!(Metrics::open(list).unwrap_err().reason(), reason);
    }
}

#[test]
fn the_catalog_has_metrics_only_if_asked() -> Outcome {
    let has_ipc = |catalog: Catalog| {
        let is_ipc = |kind, name| kind == EventKind::Metric && name == "ipc";
        catalog.entries().unwrap().iter().any(|entry| is_ipc(entry.kind, entry.name))
    };
    assert!(has_ipc(Catalog::open_kinds(&[EventKind::Metric])?));
    assert!(!has_ipc(Catalog::open()?));
    Ok(())
}

// SPDX-License-Identifier: MIT
//! The measurement, by itself and under criterion.

#[macro_use]
#[allow(dead_code)]
#[path = "../../perfattach/tests/api/support.rs"]
mod support;

use criterion::measurement::Measurement;
use criterion::{Criterion, Throughput};
use perfattach_criterion::{Counter, Scope};
use std::panic::{catch_unwind, AssertUnwindSafe};
use std::process::{self, Command};
use std::time::Duration;
use std::{env, fs};
use support::*;

#[test]
fn criterion_estimates_the_known_faults() -> Outcome {
    require!(perf);
    let folder = env::temp_dir().join(format!("perfattach-criterion-{}", process::id()));
    let brief = Duration::from_millis(1);
    Criterion::default()
        .with_measurement(Counter::open(Scope::CurrentThread, "page-faults")?)
        .output_directory(&folder)
        .warm_up_time(brief)
        .measurement_time(brief)
        .sample_size(10)
        .nresamples(1001)
        .bench_function("touch", |bencher| bencher.iter(touch_pages));
    let estimates = fs::read_to_string(folder.join("touch/new/estimates.json"))?;
    fs::remove_dir_all(folder)?;
    let (_, mean) = estimates.split_once("\"point_estimate\":").unwrap();
    assert_about_pages(Some(mean[..mean.find(',').unwrap()].parse::<f64>()? as u64));
    Ok(())
}

#[test]
fn work_before_the_start_is_left_out() -> Outcome {
    require!(perf);
    let counter = Counter::open(Scope::CurrentThread, "page-faults")?;
    touch_pages();
    counter.start();
    touch_pages();
    assert_about_pages(Some(counter.end(())));
    Ok(())
}

#[test]
fn an_event_that_did_not_count_is_not_zero() -> Outcome {
    require!(perf);
    let mut child = Command::new("sh").args(["-c", "kill -STOP $$"]).spawn()?;
    let status = format!("/proc/{}/status", child.id());
    // wchan has a name only once the process is off its CPU.
    let wchan = format!("/proc/{}/wchan", child.id());
    spin_until(|| fs::read_to_string(&status).unwrap().contains("T (stopped)"));
    spin_until(|| fs::read_to_string(&wchan).map_or(true, |name| name != "0"));
    let counter = Counter::open(Scope::Process(child.id()), "page-faults")?;
    counter.start();
    let outcome = catch_unwind(AssertUnwindSafe(|| counter.end(())));
    child.kill()?;
    child.wait()?;
    let message = outcome.unwrap_err().downcast::<String>().unwrap();
    assert!(message.contains("<not counted>: "), "{message}");
    Ok(())
}

#[test]
fn it_takes_exactly_one_known_event() -> Outcome {
    require!(perf);
    for (events, cause) in [("page-faults,task-clock", "but 2 are"), ("no-such", "no-such")] {
        let error = Counter::open(Scope::CurrentThread, events).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
    Ok(())
}

#[test]
fn values_are_shown_in_the_events_unit() -> Outcome {
    require!(perf);
    let clock = Counter::open(Scope::CurrentThread, "task-clock")?;
    assert_eq!(clock.formatter().format_value(2.5e6), "2.5000 ms");
    let faults = Counter::open(Scope::CurrentThread, "page-faults")?;
    let formatter = faults.formatter();
    assert_eq!(formatter.format_value(999.0), "999.00 page-faults");
    assert_eq!(formatter.format_value(1500.0), "1.5000 k page-faults");
    assert_eq!(formatter.format_throughput(&Throughput::Bytes(4), 10.0), "2.5000 page-faults/byte");
    assert_eq!(formatter.scale_for_machines(&mut []), "page-faults");
    Ok(())
}

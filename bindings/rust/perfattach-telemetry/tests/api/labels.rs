// SPDX-License-Identifier: MIT
//! Labels from futures and from spans.

use crate::support::*;
use perfattach::{Labels, Profiler, Scope};
use perfattach_telemetry::LabelLayer;
use std::collections::{BTreeMap, BTreeSet};
use std::future::Future;
use std::thread;
use std::time::Duration;
use tracing::{field, info_span, Instrument};
use tracing_subscriber::layer::SubscriberExt;

/// How often `touch_pages` was called with each set of labels, and on which threads.
type Calls = BTreeMap<String, (u64, BTreeSet<u32>)>;

fn calls_during(scope: Scope, work: impl FnOnce()) -> perfattach::Result<Calls> {
    let mut builder = Profiler::builder(scope);
    let profiler = builder.event("page-faults").sample_period(20).stack_bytes(256).open()?;
    profiler.start()?;
    work();
    let (profile, mut calls) = (profiler.take()?, Calls::new());
    for stack in profile.stacks()? {
        if stack.frames()?.any(|frame| frame.function.ends_with("touch_pages")) {
            let labels: Vec<_> =
                stack.labels()?.map(|l| format!("{}={}", l.key, l.value)).collect();
            let (faults, threads) = calls.entry(labels.join(" ")).or_default();
            *faults += stack.weight;
            threads.insert(stack.tid);
        }
    }
    calls.values_mut().for_each(|(faults, _)| *faults = (*faults + PAGES / 2) / PAGES);
    Ok(calls)
}

fn counts(calls: &Calls) -> Vec<(&str, u64)> {
    calls.iter().map(|(labels, (count, _))| (&labels[..], *count)).collect()
}

/// Touches pages on one of tokio's threads, and then on another.
async fn move_between_threads() {
    touch_pages();
    let first = thread_id();
    for _ in (0..10_000).take_while(|_| thread_id() == first) {
        // While this thread blocks, tokio hands its tasks to another.
        tokio::task::block_in_place(|| thread::sleep(Duration::from_millis(1)));
        tokio::task::yield_now().await;
    }
    touch_pages();
}

fn run_on_tokio(task: impl Future<Output = ()> + Send + 'static) {
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).build().unwrap();
    runtime.block_on(runtime.spawn(task)).unwrap();
    runtime.block_on(runtime.spawn(async { touch_pages() })).unwrap();
}

#[test]
fn a_future_has_its_labels_on_each_of_tokios_threads() -> Outcome {
    require!(perf);
    let name = "labels::a_future_has_its_labels_on_each_of_tokios_threads";
    in_own_process(
        name,
        || "alone".into(),
        |_| {
            let layer = LabelLayer::default();
            tracing::subscriber::set_global_default(tracing_subscriber::registry().with(layer))?;
            let labels = Labels::new([("endpoint", "/cart")])?;
            let calls = calls_during(Scope::CurrentProcess, || {
                run_on_tokio(labels.wrap(move_between_threads()));
                run_on_tokio(move_between_threads().instrument(info_span!("search")));
            })?;
            assert_eq!(counts(&calls), [("", 2), ("endpoint=/cart", 2), ("span=search", 2)]);
            assert_eq!((calls["endpoint=/cart"].1.len(), calls["span=search"].1.len()), (2, 2));
            Ok(())
        },
    )
}

#[test]
fn spans_nest_take_later_fields_and_may_be_left_out_of_order() -> Outcome {
    require!(perf);
    let subscriber = tracing_subscriber::registry().with(LabelLayer::with_fields(["tenant"]));
    let _default = tracing::subscriber::set_default(subscriber);
    let calls = calls_during(Scope::CurrentThread, || {
        let request = info_span!("request", tenant = field::Empty, password = "secret").entered();
        touch_pages();
        let later = Labels::new([("guard", "later")]).unwrap().entered();
        request.record("tenant", 7);
        touch_pages();
        drop(later);
        touch_pages();
        let query = info_span!("query", trace_id = "ab").entered();
        touch_pages();
        drop(request);
        touch_pages();
        drop(query);
        touch_pages();
    })?;
    let query = "span=query tenant=7 trace_id=ab";
    assert_eq!(
        counts(&calls),
        [
            ("", 1),
            ("guard=later", 1),
            (query, 2),
            ("span=request", 1),
            ("span=request tenant=7", 1)
        ]
    );
    Ok(())
}

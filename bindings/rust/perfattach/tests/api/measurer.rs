// SPDX-License-Identifier: MIT
//! Regions and measured futures.

use crate::support::*;
use perfattach::{Measurer, Reason};
use std::future::Future;
use std::path::PathBuf;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::{mem, thread};

#[test]
fn regions_nest_and_count_only_their_thread() -> Outcome {
    require!(perf);
    let measurer = Measurer::open("{task-clock,page-faults}")?;
    assert_eq!(measurer.events()?[1].name, "page-faults");
    let (mut outer, mut inner) = (Vec::new(), Vec::new());
    for _ in 0..2 {
        touch_pages();
        let region = measurer.enter(&mut outer)?;
        touch_pages();
        {
            let _region = measurer.enter(&mut inner)?;
            thread::spawn(touch_pages).join().unwrap();
            touch_pages();
        }
        region.end()?;
        assert_about_pages(inner[1].value());
        assert_about_pages(outer[1].value().map(|both| both - inner[1].raw()));
    }
    assert_eq!(measurer.explain(1)?, None);
    assert_eq!(measurer.explain(2).unwrap_err().reason(), Reason::InvalidArgument);

    mem::forget(measurer.enter(&mut inner)?);
    assert!(inner.is_empty());
    Ok(())
}

/// Touches pages at each poll, and is ready at the second.
struct TwoPolls(bool);

impl Future for TwoPolls {
    type Output = &'static str;

    fn poll(mut self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Self::Output> {
        touch_pages();
        if mem::replace(&mut self.0, true) {
            Poll::Ready("done")
        } else {
            Poll::Pending
        }
    }
}

fn poll<F: Future + Unpin>(future: &mut F) -> Poll<F::Output> {
    struct Ignore;
    impl Wake for Ignore {
        fn wake(self: Arc<Self>) {}
    }
    Pin::new(future).poll(&mut Context::from_waker(&Waker::from(Arc::new(Ignore))))
}

fn finish<F: Future + Unpin>(future: &mut F) -> F::Output {
    match poll(future) {
        Poll::Ready(output) => output,
        Poll::Pending => panic!("it is pending"),
    }
}

#[test]
fn a_future_is_counted_only_while_polled_on_any_thread() -> Outcome {
    require!(perf);
    let mut future = Measurer::open("page-faults")?.wrap(TwoPolls(false));
    assert!(poll(&mut future).is_pending());
    touch_pages();
    let elsewhere = thread::spawn(move || {
        touch_pages();
        finish(&mut future)
    });
    let (output, counts) = elsewhere.join().unwrap();
    assert_eq!(output, "done");
    assert_about_pages(counts?[0].value().map(|both| both - PAGES));
    Ok(())
}

#[test]
fn a_future_that_cannot_be_counted_still_runs() -> Outcome {
    require!(perf);
    in_own_process("measurer::a_future_that_cannot_be_counted_still_runs", PathBuf::new, |_| {
        let mut future = Measurer::open("page-faults")?.wrap(TwoPolls(false));
        in_forked_child(|| {
            assert!(poll(&mut future).is_pending());
            let (output, counts) = finish(&mut future);
            assert_eq!((output, counts.unwrap_err().reason()), ("done", Reason::Forked));
        });
        Ok(())
    })
}

// SPDX-License-Identifier: MIT
//! Shows where a process takes page faults: it attaches docs/examples/agent.bpf.c, streams that
//! program's reports with tokio, and names their stacks. Run it as root:
//! `agent agent.bpf.o PID SECONDS`.

use libbpf_rs::{MapCore, ObjectBuilder};
use perfattach::{
    AddressKind, AddressSpace, Batch, Record, RecordKind, Scope, Set, Stream, Symbolizer,
};
use std::time::Duration;
use tokio::io::{unix::AsyncFd, Interest};

type Outcome = Result<(), Box<dyn std::error::Error>>;

fn main() -> Outcome {
    let [_, object, pid, seconds] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: agent agent.bpf.o PID SECONDS".into());
    };
    let object = ObjectBuilder::default().open_file(object)?.load()?;
    let reports =
        object.maps().find(|map| map.name() == "reports").ok_or("the object has no map")?;
    let symbolizer = Symbolizer::open()?;

    let stream = Stream::open(Scope::System, "bpf-output")?;
    stream.set().fill_map(0, &reports)?;
    stream.start()?;

    let faults = Set::builder(Scope::Process(pid.parse()?))
        .children(true)
        .sample_period(100)
        .open("page-faults")?;
    faults.attach(0, object.progs().next().ok_or("the object has no program")?)?;
    faults.start()?;

    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        // SAFETY: a stream has one descriptor, which lasts as long as it does.
        let stream = unsafe { AsyncFd::register_with_interest(stream, Interest::READABLE) }
            .map_err(std::io::Error::from)?;
        let duration = Duration::from_secs(seconds.parse()?);
        tokio::time::timeout(duration, print_until_stopped(&stream, &symbolizer))
            .await
            .unwrap_or(Ok(()))?;
        drop(faults);
        stream.get_ref().stop()?;
        print_until_stopped(&stream, &symbolizer).await
    })
}

/// It can be cancelled, as no record is held across an await.
async fn print_until_stopped(stream: &AsyncFd<Stream>, symbolizer: &Symbolizer) -> Outcome {
    let mut batch = Batch::new();
    loop {
        let mut ready = stream.readable().await?;
        stream.get_ref().read(&mut batch, Some(Duration::ZERO))?;
        if batch.is_empty() {
            ready.clear_ready();
        }
        for record in batch.iter() {
            match record.kind() {
                RecordKind::Sample => print_report(&record, symbolizer)?,
                RecordKind::Lost => println!("{} reports were lost", record.lost()),
                RecordKind::Stopped => return Ok(()),
                _ => {}
            }
        }
    }
}

/// Naming may read files, so a service with other tasks would do it in `spawn_blocking`.
fn print_report(record: &Record<'_>, symbolizer: &Symbolizer) -> Outcome {
    // The words of `struct report` in agent.h.
    let words: Vec<u64> = (0..record.payload().len() / 8)
        .map(|i| u64::from_ne_bytes(std::array::from_fn(|byte| record.payload()[8 * i + byte])))
        .collect();
    let (Some(pid), [address, depth, stack @ ..]) = (record.pid(), &words[..]) else {
        return Ok(());
    };
    println!("{pid} touched {address:#x}");
    match symbolizer.name(AddressSpace::Process(pid), AddressKind::Stack, &stack[..*depth as usize])
    {
        Ok(names) => {
            names.frames()?.for_each(|frame| println!("    {} ({})", frame.function, frame.file))
        }
        Err(error) => println!("    {error}"),
    }
    Ok(())
}

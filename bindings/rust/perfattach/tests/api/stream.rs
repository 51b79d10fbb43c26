// SPDX-License-Identifier: MIT
//! Streams, and the symbolizer.

use crate::support::*;
use perfattach::{
    AddressKind, AddressSpace, Batch, Catalog, EventKind, Fields, Reason, RecordKind,
};
use perfattach::{Scope, Set, Stream, Symbolizer, Value};
use std::os::raw::{c_int, c_ulong};
use std::time::Duration;
use std::{env, fs, process, ptr, thread};

#[test]
fn delivered_plus_lost_is_the_count_across_iterators() -> Outcome {
    require!(perf);
    let stream = Stream::builder(&Set::builder(Scope::CurrentThread))
        .fields(Fields::TASK | Fields::COUNTS | Fields::CHAIN)
        .buffer_bytes(1 << 14)
        .open("page-faults")?;
    stream.start()?;
    touch_pages();
    stream.stop()?;

    let records =
        stream.records().take(7).chain(stream.records()).collect::<Result<Vec<_>, _>>()?;
    let samples: Vec<_> =
        records.iter().filter(|record| record.kind() == RecordKind::Sample).collect();
    let lost: u64 = records.iter().map(|record| record.lost()).sum();
    assert!(lost > 0 && samples.len() > 7);
    assert_eq!(Some(samples.len() as u64 + lost), stream.set().read()?[0].value());
    assert_eq!(stream.info()?.lost, lost);
    assert!(records.windows(2).all(|pair| pair[0].time() <= pair[1].time()));
    for sample in samples {
        assert_eq!(
            (sample.pid(), sample.tid(), sample.ip()),
            (Some(process::id()), Some(thread_id()), None)
        );
        assert!(sample.counts().next().unwrap().raw > 0 && !sample.chain().is_empty());
    }
    Ok(())
}

#[test]
fn a_stop_from_another_thread_ends_the_iterator() -> Outcome {
    require!(perf);
    let stream = Stream::open(Scope::CurrentThread, "dummy")?;
    stream.start()?;
    let mut batch = Batch::new();
    stream.read(&mut batch, Some(Duration::from_millis(1)))?;
    assert!(batch.is_empty());
    thread::scope(|scope| {
        let reader = scope.spawn(|| stream.records().count());
        stream.stop().unwrap();
        assert_eq!(reader.join().unwrap(), 0);
    });
    Ok(())
}

#[test]
fn filters_and_decodes_payloads() -> Outcome {
    require!(root);
    thread::spawn(|| {
        mount_tracefs();
        let mut set = Set::builder(Scope::CurrentThread);
        let stream =
            Stream::builder(set.filter(r#"newcomm ~ "s*""#)).open("task:task_rename").unwrap();
        stream.start().unwrap();
        for name in ["first", "second"] {
            fs::write("/proc/thread-self/comm", name).unwrap();
        }
        stream.stop().unwrap();
        let records: Vec<_> = stream.records().map(Result::unwrap).collect();
        assert_eq!(records.len(), 1);
        assert!(stream.payload_fields(0).unwrap().iter().any(|field| field.name == "oldcomm"));
        assert_eq!(stream.decode(&records[0], "oldcomm"), Ok(Some(Value::Text(b"first"))));
        assert_eq!(
            stream.decode(&records[0], "comm").unwrap_err().reason(),
            Reason::InvalidArgument
        );
    })
    .join()
    .unwrap();
    Ok(())
}

/// In a mount namespace of the calling thread's own.
fn mount_tracefs() {
    extern "C" {
        fn unshare(flags: c_int) -> c_int;
        fn mount(
            source: *const u8,
            at: *const u8,
            kind: *const u8,
            flags: c_ulong,
            data: *const u8,
        ) -> c_int;
    }
    const NEW_MOUNTS: c_int = 0x20000;
    const ALL_PRIVATE: c_ulong = 0x44000;
    let tracefs = b"tracefs\0".as_ptr();
    unsafe {
        assert_eq!(unshare(NEW_MOUNTS), 0);
        assert_eq!(mount(tracefs, b"/\0".as_ptr(), tracefs, ALL_PRIVATE, ptr::null()), 0);
        mount(tracefs, b"/sys/kernel/tracing\0".as_ptr(), tracefs, 0, ptr::null());
    }
}

#[test]
fn lists_the_functions_of_a_library() -> Outcome {
    let catalog = Catalog::open_file("libc")?;
    assert!(catalog
        .entries()?
        .iter()
        .any(|entry| entry.kind == EventKind::Uprobe && entry.name.ends_with(":malloc")));
    Ok(())
}

#[test]
fn names_an_address_in_the_process_and_in_its_file() -> Outcome {
    let symbolizer = Symbolizer::builder().source_lines(false).open()?;
    let address = touch_pages as fn() as usize as u64;
    let names =
        symbolizer.name(AddressSpace::CurrentProcess, AddressKind::Exact, &[address + 1, 1])?;
    let frames: Vec<_> = names.frames()?.collect();
    assert_eq!((frames[0].function, frames[0].offset), ("api::support::touch_pages", 1));
    assert_eq!((frames[1].function, frames.len(), names.notes()?.len()), ("", 2, 0));

    let path = env::current_exe()?;
    let in_file = symbolizer.name(
        AddressSpace::FileOffsets(&path),
        AddressKind::Returns,
        &[frames[0].file_offset],
    )?;
    drop(symbolizer);
    assert_eq!(in_file.frames()?.next().unwrap().function, frames[0].function);
    Ok(())
}

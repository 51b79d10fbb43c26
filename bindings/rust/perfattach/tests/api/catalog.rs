// SPDX-License-Identifier: MIT
//! Listing events.

use crate::support::*;
use perfattach::{Catalog, EventKind, Reason, Scope, Set};

#[test]
fn lists_the_kinds_asked_for_and_tells_which_open() -> Outcome {
    require!(perf);
    let kinds = [EventKind::Hardware, EventKind::Software];
    let catalog = Catalog::open_kinds(&kinds)?;
    let entries = catalog.entries()?;
    for entry in &entries {
        assert!(kinds.contains(&entry.kind), "{entry:?}");
        let refusal = Set::open(Scope::CurrentThread, entry.name).err();
        assert_eq!(entry.unsupported, refusal.map(|error| error.reason()), "{entry:?}");
    }
    let faults = entries.iter().find(|entry| entry.name == "page-faults").unwrap();
    assert_eq!((faults.aliases, faults.kind), ("faults", EventKind::Software));
    assert!(Catalog::open()?.entries()?.iter().any(|entry| entry.name == "@software"));
    Ok(())
}

#[test]
fn refuses_no_kind_and_unknown_kinds() {
    for kinds in [&[][..], &[EventKind::Unknown(1 << 30)]] {
        assert_eq!(Catalog::open_kinds(kinds).unwrap_err().reason(), Reason::InvalidArgument);
    }
}

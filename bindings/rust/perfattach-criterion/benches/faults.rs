// SPDX-License-Identifier: MIT

use criterion::{criterion_group, criterion_main, Criterion};
use perfattach_criterion::{Counter, Scope};

fn fill(criterion: &mut Criterion<Counter>) {
    criterion.bench_function("fill 64 MiB", |bencher| bencher.iter(|| vec![1_u8; 64 << 20]));
}

fn page_faults() -> Criterion<Counter> {
    let counter = Counter::open(Scope::CurrentProcess, "page-faults").expect("cannot count");
    Criterion::default().with_measurement(counter)
}

criterion_group!(name = benches; config = page_faults(); targets = fill);
criterion_main!(benches);

// SPDX-License-Identifier: MIT
//! The units in which criterion shows an event.

use criterion::measurement::ValueFormatter;
use criterion::Throughput;
use std::collections::BTreeSet;
use std::sync::Mutex;

#[derive(Debug)]
pub struct Formatter {
    /// The event's unit, or else its name.
    unit: String,
}

/// Criterion wants static units, so each distinct one is leaked once.
fn intern(unit: &str) -> &'static str {
    static UNITS: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
    let mut units = UNITS.lock().unwrap();
    let interned = units.get(unit).copied().unwrap_or_else(|| unit.to_owned().leak());
    units.insert(interned);
    interned
}

impl Formatter {
    pub fn new(name: &str, unit: &str) -> Self {
        Self { unit: if unit.is_empty() { name } else { unit }.into() }
    }

    /// Returns the unit for a thousand to the power of `thousands`.
    fn multiple(&self, thousands: usize) -> &'static str {
        match self.unit.as_str() {
            "ns" => ["ns", "µs", "ms", "s"][thousands],
            unit => intern(&format!("{}{unit}", ["", "k ", "M ", "G "][thousands])),
        }
    }
}

fn divide(values: &mut [f64], divisor: f64) {
    values.iter_mut().for_each(|value| *value /= divisor);
}

impl ValueFormatter for Formatter {
    fn scale_values(&self, typical: f64, values: &mut [f64]) -> &'static str {
        let thousands = [1e3, 1e6, 1e9].iter().filter(|&&step| typical >= step).count();
        divide(values, 1e3_f64.powi(thousands as i32));
        self.multiple(thousands)
    }

    /// Events per byte or element, as in `cycles/byte`.
    fn scale_throughputs(&self, _: f64, work: &Throughput, values: &mut [f64]) -> &'static str {
        let (amount, each) = match *work {
            Throughput::Bits(bits) => (bits, "bit"),
            Throughput::Bytes(bytes) | Throughput::BytesDecimal(bytes) => (bytes, "byte"),
            Throughput::Elements(elements) | Throughput::ElementsAndBytes { elements, .. } => {
                (elements, "element")
            }
        };
        divide(values, amount as f64);
        intern(&format!("{}/{each}", self.unit))
    }

    fn scale_for_machines(&self, _: &mut [f64]) -> &'static str {
        self.multiple(0)
    }
}

// SPDX-License-Identifier: MIT
//! Decoding the payloads of tracepoints and USDT probes.

use crate::ffi::{narrow, text, Argument, USUAL_LENGTH};
use crate::{sys, Record, Result, Stream};
use std::mem::size_of_val;

/// One field of an event's payloads.
#[derive(Clone, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub struct PayloadField<'a> {
    /// Such as `prev_pid`. A USDT probe's are `arg0` and so on.
    pub name: &'a str,
    /// As tracefs declares it, such as `pid_t` or `char[16]`.
    pub type_name: &'a str,
}

/// The value of one field of one payload.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Value<'a> {
    /// An unsigned integer.
    Unsigned(u64),
    /// A signed integer.
    Signed(i64),
    /// An address.
    Pointer(u64),
    /// A floating-point number.
    Real(f64),
    /// Text without its NUL. It need not be UTF-8.
    Text(&'a [u8]),
    /// An array of unsigned integers.
    UnsignedArray(Vec<u64>),
    /// An array of signed integers.
    SignedArray(Vec<i64>),
}

/// Puts an integer of this machine's byte order in the highest bits of a word.
fn in_high_bits(bytes: &[u8]) -> u64 {
    let mut word = [0; 8];
    let start = if cfg!(target_endian = "little") { word.len() - bytes.len() } else { 0 };
    word[start..][..bytes.len()].copy_from_slice(bytes);
    u64::from_ne_bytes(word)
}

impl Stream {
    /// Lists the fields of a tracepoint's or USDT probe's payloads. Other events have none.
    pub fn payload_fields(&self, event: usize) -> Result<Vec<PayloadField<'_>>> {
        let event = narrow("event", event)?;
        // SAFETY: the stream is open, and its strings last until it is closed.
        unsafe {
            let fields = get_list!(self.perfattach_stream_get_payload_fields(event), USUAL_LENGTH)?;
            Ok(fields
                .iter()
                .map(|raw| PayloadField { name: text(raw.name), type_name: text(raw.type_) })
                .collect())
        }
    }

    /// Decodes one field of a record's payload. It is `None` if the payload lacks a value for it.
    pub fn decode<'a>(&self, record: &'a Record<'_>, field: &str) -> Result<Option<Value<'a>>> {
        let (name, payload) = (Argument::new("the field", field)?, record.payload());
        let mut value = sys::perfattach_value::default();
        let size = size_of_val(&value);
        // SAFETY: the stream is open, and the name and payload outlive the call.
        unsafe {
            call!(self.perfattach_stream_decode(
                record.raw.event,
                name.as_ptr(),
                payload.as_ptr(),
                payload.len(),
                &mut value,
                size
            ))
        }?;
        let bytes = &payload[value.offset as usize..][..value.size as usize];
        let elements = || bytes.chunks_exact(value.element_size as usize).map(in_high_bits);
        let unused = 64 - 8 * value.element_size;
        Ok(Some(match value.kind {
            sys::PERFATTACH_VALUE_UNSIGNED => Value::Unsigned(value.number),
            sys::PERFATTACH_VALUE_SIGNED => Value::Signed(value.number as i64),
            sys::PERFATTACH_VALUE_POINTER => Value::Pointer(value.number),
            sys::PERFATTACH_VALUE_REAL => Value::Real(value.real),
            sys::PERFATTACH_VALUE_TEXT => Value::Text(bytes),
            sys::PERFATTACH_VALUE_UNSIGNED_ARRAY => {
                Value::UnsignedArray(elements().map(|word| word >> unused).collect())
            }
            sys::PERFATTACH_VALUE_SIGNED_ARRAY => {
                Value::SignedArray(elements().map(|word| word as i64 >> unused).collect())
            }
            _ => return Ok(None),
        }))
    }
}

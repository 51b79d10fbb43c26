// SPDX-License-Identifier: MIT
//! One request to the server, and what its answer means.

use flate2::{write::GzEncoder, Compression};
use percent_encoding::{utf8_percent_encode, NON_ALPHANUMERIC};
use perfattach::{Format, Profile, ProfileInfo};
use std::io::{Read, Write};
use std::time::{Duration, SystemTime};
use ureq::http::{HeaderMap, Uri};
use ureq::Agent;

const PROTOBUF: &str = "application/x-protobuf";

/// One profile, ready to be sent.
pub struct Request {
    url: String,
    body: Vec<u8>,
    pub samples: u64,
}

impl Request {
    pub fn size(&self) -> usize {
        self.url.len() + self.body.len()
    }
}

#[derive(Clone, Copy)]
pub enum Outcome {
    Sent,
    Rejected,
    /// With the delay, if the server named one.
    Retry(Option<Duration>),
}

pub struct Server {
    pub agent: Agent,
    pub endpoint: Uri,
    pub headers: HeaderMap,
    pub compresses: bool,
    /// `None` for OTLP.
    pub pyroscope_name: Option<String>,
    pub timeout: Duration,
}

impl Server {
    pub fn request_for(
        &self,
        profile: &Profile,
        info: &ProfileInfo,
    ) -> perfattach::Result<Request> {
        let (mut url, mut format) = (self.endpoint.to_string(), Format::Otlp);
        if let Some(name) = &self.pyroscope_name {
            let since_epoch = |time: SystemTime| {
                time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_nanos()
            };
            url += &format!(
                "{}name={}&from={}&until={}&format=pprof&spyName=libperfattach",
                if self.endpoint.query().is_some() { '&' } else { '?' },
                utf8_percent_encode(name, NON_ALPHANUMERIC),
                since_epoch(info.time),
                since_epoch(info.end)
            );
            format = Format::Pprof;
        }
        let bytes = profile.render(format)?;
        let body = if self.compresses {
            let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
            encoder
                .write_all(bytes)
                .and_then(|()| encoder.finish())
                .expect("a Vec takes everything")
        } else {
            bytes.to_vec()
        };
        Ok(Request { url, body, samples: info.reported })
    }

    /// Also returns what to tell the user, if anything.
    pub fn send(&self, request: &Request) -> (Outcome, Option<String>) {
        let is_otlp = self.pyroscope_name.is_none();
        let mut post = self.agent.post(&request.url);
        for (name, value) in &self.headers {
            post = post.header(name, value);
        }
        post = post.content_type(if is_otlp { PROTOBUF } else { "application/octet-stream" });
        if self.compresses {
            post = post.header("Content-Encoding", "gzip");
        }
        match post.send(&request.body[..]) {
            Ok(mut response) => {
                let mut body = Vec::new();
                // The status stands even if the rest is cut off.
                let _ = response.body_mut().as_reader().take(64 << 10).read_to_end(&mut body);
                outcome_of(response.status().as_u16(), response.headers(), &body)
            }
            Err(error) => {
                let host = self.endpoint.host().unwrap_or_default();
                (Outcome::Retry(None), Some(format!("cannot send a profile to {host}: {error}")))
            }
        }
    }
}

fn outcome_of(status: u16, headers: &HeaderMap, body: &[u8]) -> (Outcome, Option<String>) {
    let header = |name| headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let is_protobuf = header("content-type").starts_with(PROTOBUF);
    let quoted =
        |text: &[u8]| format!("{:?}", String::from_utf8_lossy(&text[..text.len().min(200)]).trim());
    if status / 100 == 2 {
        // The response's partial_success has rejected_profiles and error_message.
        let partial = field_of(body, 1).filter(|_| is_protobuf).unwrap_or_default().1;
        let rejected = field_of(partial, 1).unwrap_or_default().0;
        let message = field_of(partial, 2).unwrap_or_default().1;
        let warning = (rejected > 0 || !message.is_empty()).then(|| {
            format!(
                "the server rejected {rejected} parts of a profile, and says {}",
                quoted(message)
            )
        });
        return (if rejected > 0 { Outcome::Rejected } else { Outcome::Sent }, warning);
    }
    // In protobuf, it is the message of a google.rpc.Status.
    let message = quoted(if is_protobuf { field_of(body, 2).unwrap_or_default().1 } else { body });
    let outcome = match status {
        429 | 502 | 503 | 504 => Outcome::Retry(delay_in(header("retry-after"))),
        _ => Outcome::Rejected,
    };
    (
        outcome,
        Some(format!("the server answered a profile with status {status}, and says {message}")),
    )
}

/// Takes seconds or a date. A server's mistake must not end profiling, so it is at most an hour.
fn delay_in(text: &str) -> Option<Duration> {
    let until_date =
        || httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now()).ok();
    let delay = text.parse().ok().map(Duration::from_secs).or_else(until_date)?;
    (!delay.is_zero()).then(|| delay.min(Duration::from_secs(3600)))
}

/// Returns a field of a protobuf message, as a number or as bytes. It reads only as far as the
/// fields are of those two kinds.
fn field_of(mut message: &[u8], wanted: u64) -> Option<(u64, &[u8])> {
    fn varint(bytes: &mut &[u8]) -> Option<u64> {
        let size = bytes.iter().take(10).position(|byte| byte & 0x80 == 0)? + 1;
        let (own, rest) = bytes.split_at(size);
        *bytes = rest;
        Some(own.iter().rev().fold(0, |number, byte| number << 7 | u64::from(byte & 0x7f)))
    }
    loop {
        let (tag, number) = (varint(&mut message)?, varint(&mut message)?);
        let (number, size) = match tag % 8 {
            0 => (number, 0),
            2 => (0, usize::try_from(number).ok()?),
            _ => return None,
        };
        let (bytes, rest) = message.split_at_checked(size)?;
        if tag / 8 == wanted {
            return Some((number, bytes));
        }
        message = rest;
    }
}

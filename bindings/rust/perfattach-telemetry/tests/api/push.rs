// SPDX-License-Identifier: MIT
//! Sending profiles to a scripted server.

use crate::support::*;
use perfattach::{Profiler, Scope, Source};
use perfattach_telemetry::{Protocol, Pusher, PusherBuilder, Stats};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{env, thread};

const HOUR: Duration = Duration::from_secs(3600);
const HANG: &str = "hang";

#[derive(Clone)]
struct Received {
    head: String,
    body: Vec<u8>,
    at: Instant,
}

/// It gives the scripted answers, each a status, headers and a body, and then answers with success.
struct Server {
    url: String,
    requests: Arc<Mutex<Vec<Received>>>,
    errors: Arc<Mutex<String>>,
}

impl Server {
    fn new(script: &'static [(&str, &str)]) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let requests = Arc::new(Mutex::new(Vec::new()));
        let seen = requests.clone();
        thread::spawn(move || {
            let answers = script.iter().chain([("200 OK", "")].iter().cycle());
            for (connection, &(status, answer)) in listener.incoming().zip(answers) {
                let (mut reader, mut head) = (BufReader::new(connection.unwrap()), String::new());
                while reader.read_line(&mut head).unwrap() > 2 {}
                let size = head.lines().find_map(|line| line.strip_prefix("content-length: "));
                let mut body = vec![0; size.unwrap().parse().unwrap()];
                reader.read_exact(&mut body).unwrap();
                seen.lock().unwrap().push(Received { head, body, at: Instant::now() });
                if status == HANG {
                    thread::sleep(HOUR);
                }
                let rest = format!(
                    "connection: close\r\ncontent-length: {}\r\n\r\n{answer}",
                    answer.len()
                );
                let head = format!("HTTP/1.1 {status}\r\ncontent-type: application/x-protobuf");
                let _ = reader.get_mut().write_all(format!("{head}\r\n{rest}").as_bytes());
            }
        });
        Self { url, requests, errors: Arc::default() }
    }

    /// It samples page faults, so that a profile has something whenever the test wants.
    fn builder(&self) -> PusherBuilder<'static> {
        let mut profiler = Profiler::builder(Scope::CurrentThread);
        profiler.event("page-faults").sample_period(500).source(Source::Ring).frame_pointers(true);
        let (mut builder, errors) = (Pusher::builder(), self.errors.clone());
        builder.profiler(profiler.user_only(true)).interval(Duration::from_millis(10));
        builder.on_error(move |error| *errors.lock().unwrap() += &format!("{error}\n"));
        builder
    }

    fn requests(&self) -> Vec<Received> {
        self.requests.lock().unwrap().clone()
    }
}

fn touch_until(pusher: &Pusher, holds: impl Fn(Stats) -> bool) {
    spin_until(|| {
        touch_pages();
        thread::sleep(Duration::from_millis(10));
        holds(pusher.stats())
    });
}

#[test]
fn the_variables_say_where_and_how_and_the_shutdown_sends_the_rest() -> Outcome {
    require!(perf);
    let name = "push::the_variables_say_where_and_how_and_the_shutdown_sends_the_rest";
    in_own_process(
        name,
        || "alone".into(),
        |_| {
            let server = Server::new(&[]);
            env::set_var("OTEL_EXPORTER_OTLP_ENDPOINT", format!(" {}/base/\r", server.url));
            env::set_var("OTEL_EXPORTER_OTLP_HEADERS", "overridden=1");
            env::set_var("OTEL_EXPORTER_OTLP_PROFILES_HEADERS", "authorization = Basic%20a+b==,");
            env::set_var("OTEL_EXPORTER_OTLP_COMPRESSION", "GZIP");
            env::set_var("OTEL_RESOURCE_ATTRIBUTES", "service.name=replaced,cloud.region=eu%2C1");
            env::set_var("OTEL_SERVICE_NAME", "the shop");
            for protocol in [Protocol::Otlp, Protocol::Pyroscope] {
                let mut builder = server.builder();
                if protocol == Protocol::Pyroscope {
                    builder.protocol(protocol).url(&server.url);
                }
                let pusher = builder.interval(HOUR).start()?;
                touch_pages();
                let stats = pusher.shutdown();
                assert_eq!((stats.taken, stats.sent), (1, 1));
            }
            let [otlp, pyroscope] = &server.requests()[..] else { panic!("not two requests") };
            assert!(otlp.head.starts_with("POST /base/v1development/profiles "), "{}", otlp.head);
            assert!(
                otlp.head.contains("authorization: Basic a+b==\r")
                    && !otlp.head.contains("overridden")
            );
            let mut body = Vec::new();
            flate2::read::GzDecoder::new(&otlp.body[..]).read_to_end(&mut body)?;
            let body = String::from_utf8_lossy(&body);
            assert!(
                body.contains("the shop") && body.contains("eu,1") && !body.contains("replaced")
            );
            let start = "POST /ingest?name=the%5Fshop%7Bcloud%5Fregion%3Deu%5F1%7D&from=1";
            assert!(pyroscope.head.starts_with(start), "{}", pyroscope.head);
            assert!(
                !pyroscope.head.contains("authorization")
                    && pyroscope.body.starts_with(b"\x1f\x8b")
            );

            env::set_var("OTEL_EXPORTER_OTLP_PROFILES_COMPRESSION", "zstd");
            env::set_var("OTEL_EXPORTER_OTLP_TIMEOUT", "10s");
            let pusher = server.builder().interval(HOUR).start()?;
            touch_pages();
            assert_eq!(pusher.shutdown().sent, 1);
            assert!(server.requests()[2].head.contains("content-encoding: gzip"));
            let errors = server.errors.lock().unwrap().clone();
            for warning in ["PROFILES_COMPRESSION is ignored, as \"zstd\"", "TIMEOUT is ignored"] {
                assert!(errors.contains(warning), "{errors}");
            }

            for (suffix, value, cause) in [
                ("PROFILES_ENDPOINT", "collector:4318", "such as http://"),
                ("PROFILES_HEADERS", "secret", "list of KEY=VALUE"),
                ("PROTOCOL", "grpc", "sent over HTTP"),
                ("CERTIFICATE", "/dev/null", "no certificate"),
                ("CLIENT_KEY", "/dev/null", "both a certificate and a key"),
            ] {
                let name = format!("OTEL_EXPORTER_OTLP_{suffix}");
                env::set_var(&name, value);
                let error = Pusher::start().unwrap_err().to_string();
                assert!(error.starts_with(&name) && error.contains(cause), "{error}");
                env::remove_var(name);
            }
            env::set_var("OTEL_SDK_DISABLED", "True");
            assert!(Pusher::start()?.profiler().is_none());
            Ok(())
        },
    )
}

#[test]
fn only_some_failures_are_retried() -> Outcome {
    require!(perf);
    let server = Server::new(&[
        ("503 Unavailable", ""),
        ("429 Slow down\r\nretry-after: 1", ""),
        ("200 OK", ""),
        ("400 Bad", "\x08\x03\x12\x04bad\x1b"),
        ("302 Found\r\nlocation: /", ""),
        ("200 OK", "\x0a\x07\x08\x02\x12\x03old"),
        ("200 OK", "\x0a\x06\x12\x04slow"),
        ("200 OK", "\x0a\x7f"),
    ]);
    let pusher = server.builder().url(&server.url).start()?;
    touch_until(&pusher, |stats| stats.sent >= 3);
    let (stats, requests) = (pusher.shutdown(), server.requests());
    assert_eq!((stats.retries, stats.rejected, stats.dropped), (2, 3, 0));
    let repeats: Vec<_> = requests[..8].windows(2).map(|two| two[0].body == two[1].body).collect();
    assert_eq!(repeats, [true, true, false, false, false, false, false]);
    assert!(requests[2].at - requests[1].at >= Duration::from_secs(1));
    let errors = server.errors.lock().unwrap().clone();
    for words in
        [r#"400, and says "bad\u{1b}""#, r#"rejected 2 parts of a profile, and says "old""#, "slow"]
    {
        assert!(errors.contains(words), "{errors}");
    }
    Ok(())
}

#[test]
fn a_server_that_hangs_costs_a_bounded_queue() -> Outcome {
    require!(perf);
    let server = Server::new(&[(HANG, "")]);
    let mut builder = server.builder();
    let pusher =
        builder.url(&server.url).max_queue_bytes(1).timeout(Duration::from_secs(1)).start()?;
    touch_until(&pusher, |stats| {
        assert!(stats.queued <= 2, "{stats:?}");
        stats.dropped >= 3
    });
    let stats = pusher.shutdown();
    assert!(stats.dropped == stats.taken && stats.dropped_samples >= stats.dropped, "{stats:?}");
    Ok(())
}

#[test]
fn a_server_that_is_down_does_not_hold_up_the_shutdown() -> Outcome {
    require!(perf);
    let server = Server::new(&[("502 Bad gateway", ""); 1000]);
    let pusher = server.builder().url(&server.url).timeout(HOUR).start()?;
    touch_until(&pusher, |stats| stats.retries > 0);
    let stats = pusher.shutdown();
    assert_eq!(stats.dropped, stats.taken);
    Ok(())
}

// SPDX-License-Identifier: MIT
//! The options of a pusher, and starting it.

use super::queue::Queue;
use super::server::Server;
use super::variables::{is_disabled, pairs_in, tls_config, variable, OtlpVariable};
use super::{OnError, PushError, Pusher, Shared};
use perfattach::{Profiler, ProfilerBuilder, Scope};
use std::sync::Arc;
use std::time::Duration;
use std::{env, fmt};
use ureq::http::{HeaderMap, HeaderName, HeaderValue, Uri};
use ureq::Agent;

const DAY: Duration = Duration::from_secs(24 * 3600);

/// How profiles are sent.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub enum Protocol {
    /// OTLP over HTTP, in protobuf.
    Otlp,
    /// Pyroscope's ingest API, in pprof.
    Pyroscope,
}

/// The options of a [`Pusher`], from [`Pusher::builder`]. Each replaces its environment variable.
#[derive(Clone)]
pub struct PusherBuilder<'fd> {
    profiler: ProfilerBuilder<'fd>,
    resource: Option<String>,
    service_name: Option<String>,
    protocol: Protocol,
    url: Option<String>,
    headers: Vec<(String, String)>,
    interval: Duration,
    timeout: Option<Duration>,
    max_queue_bytes: usize,
    on_error: OnError,
}

impl<'fd> PusherBuilder<'fd> {
    pub(super) fn new() -> Self {
        Self {
            profiler: Profiler::builder(Scope::CurrentProcess).merge_threads(true).clone(),
            resource: None,
            service_name: None,
            protocol: Protocol::Otlp,
            url: None,
            headers: Vec::new(),
            interval: Duration::from_secs(10),
            timeout: None,
            max_queue_bytes: 16 << 20,
            on_error: Arc::new(|error| {
                use std::io::Write;
                let _ = writeln!(std::io::stderr(), "perfattach: {error}");
            }),
        }
    }

    /// Chooses what is profiled, instead of this process with its threads merged.
    pub fn profiler(&mut self, profiler: &ProfilerBuilder<'fd>) -> &mut Self {
        self.profiler = profiler.clone();
        self
    }

    /// Attributes of the service, written as in `OTEL_RESOURCE_ATTRIBUTES`.
    pub fn resource(&mut self, attributes: impl Into<String>) -> &mut Self {
        self.resource = Some(attributes.into());
        self
    }

    /// The service's name, instead of `OTEL_SERVICE_NAME`.
    pub fn service_name(&mut self, name: impl Into<String>) -> &mut Self {
        self.service_name = Some(name.into());
        self
    }

    /// How profiles are sent: by default, by OTLP.
    pub fn protocol(&mut self, protocol: Protocol) -> &mut Self {
        self.protocol = protocol;
        self
    }

    /// The server, to which the protocol's path is added. By default it is
    /// `OTEL_EXPORTER_OTLP_ENDPOINT` or port 4318 of this machine; for Pyroscope, port 4040.
    pub fn url(&mut self, url: impl Into<String>) -> &mut Self {
        self.url = Some(url.into());
        self
    }

    /// Adds a header to those of `OTEL_EXPORTER_OTLP_HEADERS`.
    pub fn header(&mut self, name: impl Into<String>, value: impl Into<String>) -> &mut Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// The time between profiles: from 10 ms to a day, by default 10 s.
    pub fn interval(&mut self, interval: Duration) -> &mut Self {
        self.interval = interval;
        self
    }

    /// The limit of one attempt, and of the shutdown: at most a day, by default 10 s.
    pub fn timeout(&mut self, timeout: Duration) -> &mut Self {
        self.timeout = Some(timeout);
        self
    }

    /// Beyond this many bytes the oldest profiles are dropped: by default, 16 MiB.
    pub fn max_queue_bytes(&mut self, bytes: usize) -> &mut Self {
        self.max_queue_bytes = bytes;
        self
    }

    /// Is told of each failure and ignored variable, on a thread of the pusher. By default they go
    /// to stderr.
    pub fn on_error(&mut self, tell: impl Fn(&PushError) + Send + Sync + 'static) -> &mut Self {
        self.on_error = Arc::new(tell);
        self
    }

    /// Starts to profile and to send.
    pub fn start(&self) -> Result<Pusher, PushError> {
        if is_disabled() {
            return Ok(Pusher(None));
        }
        self.check_protocol()?;
        let mut warnings = Vec::new();
        let timeout = self.read_timeout(&mut warnings);
        if !(Duration::from_millis(10)..=DAY).contains(&self.interval) || timeout > DAY {
            let limits = "the interval must be from 10 ms to a day, and the timeout at most a day";
            return Err(PushError::Setting(limits.into()));
        }
        // A redirect could turn the POST into a GET that succeeds, or take the headers elsewhere.
        let config = Agent::config_builder()
            .http_status_as_error(false)
            .max_redirects(0)
            .timeout_global(Some(timeout))
            .user_agent("libperfattach-rust")
            .tls_config(tls_config(|suffix| self.otlp_variable(suffix))?);
        let server = Server {
            agent: config.build().into(),
            endpoint: self.read_endpoint()?,
            headers: self.read_headers()?,
            compresses: self.read_compression(&mut warnings),
            pyroscope_name: (self.protocol == Protocol::Pyroscope).then(|| self.pyroscope_name()),
            timeout,
        };
        let mut profiler = self.profiler.clone();
        self.read_resource().map(|attributes| profiler.resource(attributes));
        self.read_service_name().map(|name| profiler.service_name(name));
        let profiler = profiler.open()?;
        profiler.start()?;
        let (queue, on_error) = (Queue::new(self.max_queue_bytes), self.on_error.clone());
        Pusher::spawn(Shared { profiler, server, queue, on_error }, self.interval, warnings)
    }

    fn read_resource(&self) -> Option<String> {
        let given = self.resource.as_deref().or(self.profiler.get_resource());
        given.map(Into::into).or_else(|| variable("OTEL_RESOURCE_ATTRIBUTES"))
    }

    fn read_service_name(&self) -> Option<String> {
        let given = self.service_name.as_deref().or(self.profiler.get_service_name());
        given.map(Into::into).or_else(|| variable("OTEL_SERVICE_NAME"))
    }

    /// None applies to Pyroscope, which must not get the collector's credentials.
    fn otlp_variable(&self, suffix: &str) -> Option<OtlpVariable> {
        OtlpVariable::find(suffix).filter(|_| self.protocol == Protocol::Otlp)
    }

    fn read_endpoint(&self) -> Result<Uri, PushError> {
        let (default, path) = match self.protocol {
            Protocol::Otlp => ("http://localhost:4318", "/v1development/profiles"),
            Protocol::Pyroscope => ("http://localhost:4040", "/ingest"),
        };
        let given =
            |value: &str| OtlpVariable { name: "the URL".into(), value: value.trim().into() };
        let url = self.url.as_deref().map(given).or_else(|| self.otlp_variable("ENDPOINT"));
        let url = url.unwrap_or_else(|| given(default));
        // The variable for profiles is the whole URL.
        let whole = if url.name.contains("_PROFILES_") {
            url.value.clone()
        } else {
            let (base, query) = url.value.split_at(url.value.find('?').unwrap_or(url.value.len()));
            format!("{}{path}{query}", base.trim_end_matches('/').trim_end_matches(path))
        };
        let is_http = |uri: &Uri| matches!(uri.scheme_str(), Some("http" | "https"));
        let endpoint = whole.parse().ok().filter(is_http);
        endpoint.ok_or_else(|| url.refuse("it must be such as http://HOST:PORT or https://HOST"))
    }

    fn read_headers(&self) -> Result<HeaderMap, PushError> {
        let listed = self.otlp_variable("HEADERS").map(|list| {
            pairs_in(&list.value).ok_or_else(|| list.refuse("it must be a list of KEY=VALUE"))
        });
        let mut headers = HeaderMap::new();
        for (name, value) in listed.transpose()?.iter().flatten().chain(&self.headers) {
            let (Ok(key), Ok(value)) = (name.parse::<HeaderName>(), value.parse::<HeaderValue>())
            else {
                let why = format!("the header {name:?} has a character that HTTP forbids");
                return Err(PushError::Setting(why));
            };
            headers.insert(key, value);
        }
        Ok(headers)
    }

    fn check_protocol(&self) -> Result<(), PushError> {
        // A collector that takes JSON over HTTP also takes protobuf there, but gRPC has another port.
        let is_grpc = |protocol: &OtlpVariable| protocol.value.eq_ignore_ascii_case("grpc");
        if let (None, Some(protocol)) = (&self.url, self.otlp_variable("PROTOCOL").filter(is_grpc))
        {
            return Err(protocol.refuse(
                "it is grpc, but profiles are sent over HTTP; set \
                 OTEL_EXPORTER_OTLP_PROFILES_PROTOCOL to http/protobuf, and \
                 OTEL_EXPORTER_OTLP_PROFILES_ENDPOINT to its URL",
            ));
        }
        Ok(())
    }

    /// Returns whether to compress.
    fn read_compression(&self, warnings: &mut Vec<PushError>) -> bool {
        let parse = |choice: &str| match choice.to_ascii_lowercase().as_str() {
            "gzip" => Some(true),
            "none" => Some(false),
            _ => None,
        };
        self.protocol == Protocol::Otlp
            && OtlpVariable::parse("COMPRESSION", "gzip or none", warnings, parse) == Some(true)
    }

    fn read_timeout(&self, warnings: &mut Vec<PushError>) -> Duration {
        let parse =
            |time: &str| time.parse().ok().map(Duration::from_millis).filter(|&time| time <= DAY);
        let expected = "a number of milliseconds up to a day";
        let listed = match self.protocol {
            Protocol::Otlp => OtlpVariable::parse("TIMEOUT", expected, warnings, parse),
            Protocol::Pyroscope => None,
        };
        self.timeout.or(listed).filter(|time| !time.is_zero()).unwrap_or(Duration::from_secs(10))
    }

    /// Such as `shop{region=eu}`. The syntax has no escapes.
    fn pyroscope_name(&self) -> String {
        let mut attributes = self.read_resource().as_deref().and_then(pairs_in).unwrap_or_default();
        let listed = attributes.iter().rfind(|(key, _)| key == "service.name");
        let program = || Some(env::current_exe().ok()?.file_name()?.to_str()?.to_owned());
        let service = self.read_service_name().or(listed.map(|pair| pair.1.clone()));
        let service = service.or_else(program).unwrap_or_else(|| "unknown_service".into());
        attributes.retain(|(key, value)| key != "service.name" && !value.is_empty());
        attributes.sort();
        let label = |(key, value): &(String, String)| {
            let key = key.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
            format!("{key}={}", value.replace(['{', '}', ',', '='], "_"))
        };
        let labels: Vec<_> = attributes.iter().map(label).collect();
        let service =
            service.replace(|c: char| !c.is_ascii_alphanumeric() && !".-".contains(c), "_");
        format!("{service}{{{}}}", labels.join(","))
    }
}

/// It leaves out the URL and the headers, which may hold secrets.
impl fmt::Debug for PusherBuilder<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = formatter.debug_struct("PusherBuilder");
        fields.field("profiler", &self.profiler).field("protocol", &self.protocol);
        fields.field("interval", &self.interval).finish_non_exhaustive()
    }
}

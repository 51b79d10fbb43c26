// SPDX-License-Identifier: MIT

package push

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"perfattach.invalid/perfattach"
)

// Protocol is how profiles are sent.
type Protocol int

// The protocols.
const (
	OTLP      Protocol = iota // OTLP over HTTP, in protobuf.
	Pyroscope                 // Pyroscope's ingest API, in pprof.
)

// Options are the options of [Start]. Each that is set replaces its environment variable.
type Options struct {
	// Profiler chooses what is profiled. With no scope, that is this process. If it is nil, threads
	// are merged too. Its Resource and ServiceName are by default OTEL_RESOURCE_ATTRIBUTES and
	// OTEL_SERVICE_NAME.
	Profiler *perfattach.ProfilerOptions
	// WholeSystem makes options with no scope profile everything that runs.
	WholeSystem bool

	Protocol Protocol
	// URL is the server, to which the protocol's path is added. By default it is
	// OTEL_EXPORTER_OTLP_ENDPOINT or http://localhost:4318; for Pyroscope, http://localhost:4040.
	URL     string
	Headers map[string]string // They are added to OTEL_EXPORTER_OTLP_HEADERS.
	Client  *http.Client      // By default, one with the certificates that the variables name.

	Interval      time.Duration // Between profiles: by default 10 s.
	Timeout       time.Duration // Of one attempt, and of the shutdown: by default 10 s.
	MaxQueueBytes int           // Beyond it the oldest profiles are dropped: by default 16 MiB.

	// OnError is told of each failure and ignored variable, on a goroutine of the Pusher. By default it is logged.
	OnError func(error)
}

const (
	shortestInterval = 10 * time.Millisecond
	longestBackoff   = 30 * time.Second
)

// A variable, so that tests need not wait.
var firstBackoff = time.Second

// settings are options with the environment and the defaults filled in.
type settings struct {
	Options
	profiler      perfattach.ProfilerOptions
	endpoint      *url.URL
	header        http.Header
	compresses    bool
	firstBackoff  time.Duration
	pyroscopeName string
	warnings      []error // About the variables that are ignored.
}

func variable(name string) string { return strings.TrimSpace(os.Getenv(name)) }

// otlpVariable prefers the variable for profiles to the one for all signals. Neither applies to
// Pyroscope, which must not get the collector's credentials.
func (s *settings) otlpVariable(suffix string) (name, value string) {
	if s.Protocol != OTLP {
		return "", ""
	}
	if name = "OTEL_EXPORTER_OTLP_PROFILES_" + suffix; variable(name) == "" {
		name = "OTEL_EXPORTER_OTLP_" + suffix
	}
	return name, variable(name)
}

// parseOTLPVariable is otlpVariable for a setting whose bad value is a warning, as OpenTelemetry
// specifies. Such a variable counts as unset.
func (s *settings) parseOTLPVariable(suffix, expected string, parse func(string) (ok bool)) {
	if s.Protocol != OTLP {
		return
	}
	for _, name := range []string{"OTEL_EXPORTER_OTLP_PROFILES_" + suffix, "OTEL_EXPORTER_OTLP_" + suffix} {
		if text := variable(name); text != "" {
			if parse(text) {
				return
			}
			s.warnings = append(s.warnings, fmt.Errorf("%s is ignored, as %q is not %s", name, text, expected))
		}
	}
}

func isDisabled() bool {
	return strings.EqualFold(variable("OTEL_SDK_DISABLED"), "true") || strings.EqualFold(variable("OTEL_PROFILES_EXPORTER"), "none")
}

func orElse[T comparable](value *T, fallback T) {
	if *value == *new(T) {
		*value = fallback
	}
}

func settingsFrom(options *Options) (settings, error) {
	s := settings{profiler: perfattach.ProfilerOptions{NoThreads: true}, firstBackoff: firstBackoff}
	if options != nil {
		s.Options = *options
	}
	if s.Profiler != nil {
		s.profiler = *s.Profiler
	}
	if s.profiler.Scope == perfattach.ProfileSystem && !s.WholeSystem {
		s.profiler.Scope = perfattach.ProfileProcess
	}
	orElse(&s.profiler.Resource, variable("OTEL_RESOURCE_ATTRIBUTES"))
	orElse(&s.profiler.ServiceName, variable("OTEL_SERVICE_NAME"))
	orElse(&s.Interval, 10*time.Second)
	orElse(&s.MaxQueueBytes, 16<<20)
	if s.OnError == nil {
		s.OnError = func(err error) { log.Print("perfattach: ", err) }
	}
	if s.Interval < shortestInterval || s.Timeout < 0 || s.MaxQueueBytes < 0 || s.Protocol != OTLP && s.Protocol != Pyroscope {
		return s, fmt.Errorf("the interval must be at least %v, the protocol known, and no limit negative", shortestInterval)
	}
	for _, read := range []func() error{s.readEndpoint, s.readHeaders, s.checkProtocol, s.makeClient} {
		if err := read(); err != nil {
			return s, err
		}
	}
	s.readCompression()
	s.readTimeout()
	if s.Protocol == Pyroscope {
		s.pyroscopeName = pyroscopeName(&s.profiler)
	}
	return s, nil
}

func (s *settings) readEndpoint() error {
	text, path := "http://localhost:4318", "/v1development/profiles"
	if s.Protocol == Pyroscope {
		text, path = "http://localhost:4040", "/ingest"
	}
	name, value := s.otlpVariable("ENDPOINT")
	if s.URL != "" {
		name, text = "the URL", strings.TrimSpace(s.URL)
	} else if value != "" {
		text = value
	}
	endpoint, err := url.Parse(text)
	if err != nil || endpoint.Scheme != "http" && endpoint.Scheme != "https" || endpoint.Host == "" {
		return fmt.Errorf("%s must be such as http://HOST:PORT or https://HOST", name)
	}
	// The variable for profiles is the whole URL.
	if base := strings.TrimRight(endpoint.Path, "/"); !strings.Contains(name, "_PROFILES_") {
		endpoint.Path = strings.TrimSuffix(base, path) + path
	}
	s.endpoint = endpoint
	return nil
}

// pairsIn parses such text as "key=value,key=percent%2Cencoded".
func pairsIn(text string) (map[string]string, error) {
	pairs := map[string]string{}
	for _, piece := range strings.Split(text, ",") {
		key, value, hasValue := strings.Cut(piece, "=")
		decoded, err := url.PathUnescape(strings.TrimSpace(value))
		if key = strings.TrimSpace(key); key != "" && hasValue && err == nil {
			pairs[key] = decoded
		} else if strings.TrimSpace(piece) != "" {
			// The text may be a secret, so it is not quoted.
			return nil, errors.New("it must be a list of KEY=VALUE, with percent-encoded values")
		}
	}
	return pairs, nil
}

func (s *settings) readHeaders() error {
	name, text := s.otlpVariable("HEADERS")
	pairs, err := pairsIn(text)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	s.header = http.Header{"User-Agent": {"libperfattach-go"}}
	for _, some := range []map[string]string{pairs, s.Headers} {
		for key, value := range some {
			if strings.ContainsAny(key, " :\r\n\x00") || strings.ContainsAny(value, "\r\n\x00") {
				return fmt.Errorf("the header %q has a character that HTTP forbids", key)
			}
			s.header.Set(key, value)
		}
	}
	return nil
}

func (s *settings) checkProtocol() error {
	// A collector that takes JSON over HTTP also takes protobuf there, but gRPC has another port.
	if name, text := s.otlpVariable("PROTOCOL"); s.URL == "" && strings.EqualFold(text, "grpc") {
		return fmt.Errorf("%s is grpc, but profiles are sent over HTTP; set OTEL_EXPORTER_OTLP_PROFILES_PROTOCOL "+
			"to http/protobuf, and OTEL_EXPORTER_OTLP_PROFILES_ENDPOINT to its URL", name)
	}
	return nil
}

func (s *settings) readCompression() {
	s.parseOTLPVariable("COMPRESSION", "gzip or none", func(text string) bool {
		s.compresses = strings.EqualFold(text, "gzip")
		return s.compresses || strings.EqualFold(text, "none")
	})
}

func (s *settings) readTimeout() {
	s.parseOTLPVariable("TIMEOUT", "a number of milliseconds", func(text string) bool {
		milliseconds, err := strconv.ParseUint(text, 10, 31)
		if err == nil {
			orElse(&s.Timeout, time.Duration(milliseconds)*time.Millisecond)
		}
		return err == nil
	})
	orElse(&s.Timeout, 10*time.Second)
}

func (s *settings) makeClient() error {
	// A redirect could turn the POST into a GET that succeeds, or take the headers elsewhere.
	var client http.Client
	isCallers := s.Client != nil
	if isCallers {
		client = *s.Client
	}
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	if s.Client = &client; isCallers {
		return nil
	}
	config := &tls.Config{}
	if name, path := s.otlpVariable("CERTIFICATE"); path != "" {
		certificates, err := os.ReadFile(path)
		if config.RootCAs = x509.NewCertPool(); err == nil && !config.RootCAs.AppendCertsFromPEM(certificates) {
			err = fmt.Errorf("%s has no certificate in PEM format", path)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	_, key := s.otlpVariable("CLIENT_KEY")
	if name, path := s.otlpVariable("CLIENT_CERTIFICATE"); path != "" || key != "" {
		certificate, err := tls.LoadX509KeyPair(path, key)
		if err != nil {
			return fmt.Errorf("%s and its key: %w", name, err)
		}
		config.Certificates = []tls.Certificate{certificate}
	}
	client.Transport = &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: config, IdleConnTimeout: 90 * time.Second}
	return nil
}

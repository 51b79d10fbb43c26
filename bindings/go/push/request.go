// SPDX-License-Identifier: MIT

package push

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"sort"
	"strconv"
	"strings"
	"time"

	"perfattach.invalid/perfattach"
)

// request is one profile, ready to be sent.
type request struct {
	url     string
	body    []byte
	samples uint64
}

func (r *request) size() int { return len(r.url) + len(r.body) }

func (s *settings) requestFor(profile *perfattach.Profile, info *perfattach.ProfileInfo) (*request, error) {
	endpoint, format := *s.endpoint, perfattach.FormatOTLP
	if s.Protocol == Pyroscope {
		query := endpoint.Query()
		query.Set("name", s.pyroscopeName)
		query.Set("from", strconv.FormatInt(info.Start.UnixNano(), 10))
		query.Set("until", strconv.FormatInt(info.End.UnixNano(), 10))
		query.Set("format", "pprof")
		query.Set("spyName", "libperfattach")
		endpoint.RawQuery, format = query.Encode(), perfattach.FormatPprof
	}
	body, err := profile.Render(format)
	if s.compresses {
		var compressed bytes.Buffer
		writer := gzip.NewWriter(&compressed)
		writer.Write(body) // A buffer takes everything.
		writer.Close()
		body = compressed.Bytes()
	}
	return &request{endpoint.String(), body, info.Reported}, err
}

var notInKey, notInName, notInValue = regexp.MustCompile(`\W`), regexp.MustCompile(`[^\w.-]`), regexp.MustCompile(`[{},=]`)

// pyroscopeName is such as "shop{region=eu}". The syntax has no escapes.
func pyroscopeName(options *perfattach.ProfilerOptions) string {
	attributes, _ := pairsIn(options.Resource) // The profiler refuses bad ones.
	service := options.ServiceName
	orElse(&service, attributes["service.name"])
	orElse(&service, filepath.Base(os.Args[0]))
	var labels []string
	for key, value := range attributes {
		if key != "service.name" && value != "" {
			labels = append(labels, notInKey.ReplaceAllString(key, "_")+"="+notInValue.ReplaceAllString(value, "_"))
		}
	}
	sort.Strings(labels)
	return notInName.ReplaceAllString(service, "_") + "{" + strings.Join(labels, ",") + "}"
}

// outcome is what one attempt came to. One that succeeded may have a warning in err.
type outcome struct {
	err        error
	isRejected bool
	mayRetry   bool
	retryAfter time.Duration // 0 unless the server named a time.
}

func (s *settings) send(ctx context.Context, r *request) outcome {
	ctx, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, r.url, bytes.NewReader(r.body))
	if err != nil {
		return outcome{err: err, isRejected: true}
	}
	post.Header = s.header.Clone()
	post.Header.Set("Content-Type", map[Protocol]string{OTLP: protobuf, Pyroscope: "application/octet-stream"}[s.Protocol])
	if s.compresses {
		post.Header.Set("Content-Encoding", "gzip")
	}
	response, err := s.Client.Do(post)
	if detail, hasURL := err.(*url.Error); hasURL {
		err = detail.Err // The URL may have a secret in it.
	}
	if err != nil {
		return outcome{err: fmt.Errorf("cannot send a profile to %s: %w", s.endpoint.Host, err), mayRetry: true}
	}
	defer response.Body.Close()
	// The status stands even if the rest is cut off.
	body, _ := io.ReadAll(io.LimitReader(response.Body, 64<<10))
	return outcomeOf(response, body)
}

const protobuf = "application/x-protobuf"

func outcomeOf(response *http.Response, body []byte) outcome {
	isProtobuf := strings.HasPrefix(response.Header.Get("Content-Type"), protobuf)
	if response.StatusCode/100 == 2 {
		// The response's partial_success has rejected_profiles and error_message.
		_, partial := fieldOf(body, 1)
		rejected, _ := fieldOf(partial, 1)
		if _, message := fieldOf(partial, 2); isProtobuf && (rejected > 0 || len(message) > 0) {
			return outcome{err: fmt.Errorf("the server rejected %d parts of a profile, and says %.200q", rejected, message), isRejected: rejected > 0}
		}
		return outcome{}
	}
	if isProtobuf {
		_, body = fieldOf(body, 2) // The message of a google.rpc.Status.
	}
	err := fmt.Errorf("the server answered a profile with status %d, and says %.200q", response.StatusCode, bytes.TrimSpace(body))
	switch response.StatusCode {
	case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return outcome{err: err, mayRetry: true, retryAfter: delayIn(response.Header.Get("Retry-After"))}
	}
	return outcome{err: err, isRejected: true}
}

// delayIn takes seconds or a date. A server's mistake must not end profiling, so it is at most an
// hour.
func delayIn(text string) (delay time.Duration) {
	if seconds, err := strconv.ParseUint(text, 10, 32); err == nil {
		delay = time.Duration(seconds) * time.Second
	} else if date, err := http.ParseTime(text); err == nil {
		delay = time.Until(date)
	}
	if delay > time.Hour {
		return time.Hour
	}
	return delay
}

// fieldOf returns a field of a protobuf message, as a number or as bytes. It reads only as far as
// the fields are of those two kinds.
func fieldOf(message []byte, wanted uint64) (uint64, []byte) {
	const varint, delimited = 0, 2
	for reader := bytes.NewReader(message); ; {
		tag, _ := binary.ReadUvarint(reader)
		number, err := binary.ReadUvarint(reader)
		var text []byte
		if err != nil {
			return 0, nil
		} else if tag%8 == delimited && number <= uint64(reader.Len()) {
			text, number = make([]byte, number), 0
			reader.Read(text)
		} else if tag%8 != varint {
			return 0, nil
		}
		if tag/8 == wanted {
			return number, text
		}
	}
}

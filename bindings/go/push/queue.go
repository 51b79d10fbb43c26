// SPDX-License-Identifier: MIT

package push

import "sync"

// queue holds the requests that are still to be sent, the oldest first, and counts their fates.
type queue struct {
	limit int
	added chan struct{}

	lock    sync.Mutex
	sending *request
	waiting []*request
	bytes   int
	stats   Stats
}

// add returns the number of requests that it dropped to stay within the limit.
func (q *queue) add(r *request, lostSamples uint64) int {
	q.lock.Lock()
	defer q.lock.Unlock()
	q.stats.Taken++
	q.stats.LostSamples += lostSamples
	q.waiting = append(q.waiting, r)
	q.bytes += r.size()
	select {
	case q.added <- struct{}{}:
	default:
	}
	return q.trim()
}

// trim keeps the newest request, even if that alone is over the limit.
func (q *queue) trim() (dropped int) {
	for ; q.bytes > q.limit && len(q.waiting) > 1; dropped++ {
		q.drop()
	}
	return dropped
}

func (q *queue) drop() {
	q.stats.Dropped++
	q.stats.DroppedSamples += q.pop().samples
}

func (q *queue) pop() *request {
	oldest := q.waiting[0]
	q.waiting[0], q.waiting = nil, q.waiting[1:]
	q.bytes -= oldest.size()
	return oldest
}

// begin returns the oldest request, or nil. A call of end must follow a request.
func (q *queue) begin() *request {
	q.lock.Lock()
	defer q.lock.Unlock()
	if len(q.waiting) > 0 {
		q.sending = q.pop()
	}
	return q.sending
}

func (q *queue) end(o outcome) {
	q.lock.Lock()
	defer q.lock.Unlock()
	switch {
	case o.mayRetry:
		q.stats.Retries++
		q.waiting = append([]*request{q.sending}, q.waiting...)
		q.bytes += q.sending.size()
		q.trim()
	case o.isRejected:
		q.stats.Rejected++
	default:
		q.stats.Sent++
	}
	q.sending = nil
}

func (q *queue) dropAll() (dropped uint64) {
	q.lock.Lock()
	defer q.lock.Unlock()
	for ; len(q.waiting) > 0; dropped++ {
		q.drop()
	}
	return dropped
}

func (q *queue) count(change func(*Stats)) {
	q.lock.Lock()
	defer q.lock.Unlock()
	change(&q.stats)
}

func (q *queue) snapshot() (stats Stats) {
	q.count(func(s *Stats) { stats = *s })
	stats.Queued = stats.Taken - stats.Sent - stats.Rejected - stats.Dropped
	return stats
}

// SPDX-License-Identifier: MIT

package perfattach

import (
	"unsafe"

	"perfattach.invalid/perfattach/internal/raw"
)

// PayloadField is one field of an event's payloads.
type PayloadField struct {
	Name string // Such as "prev_pid". A USDT probe's are "arg0" and so on.
	Type string // As tracefs declares it.
}

// PayloadFields lists the fields of a tracepoint's or USDT probe's payloads. Other events have none.
func (s *Stream) PayloadFields(event int) ([]PayloadField, error) {
	var a arguments
	index := a.number("the event", event)
	if a.err != nil {
		return nil, a.err
	}
	const mostFields = 1024
	return get(&s.handle, func(stream *raw.Stream) ([]PayloadField, error) {
		return list(exactly(mostFields), func(first *raw.PayloadField, capacity, size uintptr) (int, error) {
			return raw.StreamGetPayloadFields(stream, index, first, capacity, size)
		}, func(f *raw.PayloadField) PayloadField { return PayloadField{raw.String(f.Name), raw.String(f.Type)} })
	})
}

// Decode returns one field of a record's payload: an int64, a uint64 (pointers too), a float64, a
// string, an []int64 or a []uint64. It is nil if the payload lacks a value for that field.
func (s *Stream) Decode(record *StreamRecord, field string) (any, error) {
	if record == nil {
		return nil, invalid("the record is nil")
	}
	var a arguments
	a.refuse(checkText("the field", field))
	event, name := a.number("the record's event", record.Event), append([]byte(field), 0)
	if a.err != nil {
		return nil, a.err
	}
	var payload *byte
	if len(record.Raw) > 0 {
		payload = &record.Raw[0]
	}
	var value raw.Value
	if err := s.handle.use(func(stream *raw.Stream) (int, error) {
		return raw.StreamDecode(stream, event, &name[0], payload, uintptr(len(record.Raw)), &value, unsafe.Sizeof(value))
	}); err != nil {
		return nil, err
	}
	bytes := record.Raw[value.Offset:][:value.Size]
	switch value.Kind {
	case raw.PERFATTACH_VALUE_UNSIGNED, raw.PERFATTACH_VALUE_POINTER:
		return value.Number, nil
	case raw.PERFATTACH_VALUE_SIGNED:
		return int64(value.Number), nil
	case raw.PERFATTACH_VALUE_REAL:
		return value.Real, nil
	case raw.PERFATTACH_VALUE_TEXT:
		return string(bytes), nil
	case raw.PERFATTACH_VALUE_UNSIGNED_ARRAY:
		return integers[uint64](bytes, int(value.ElementSize)), nil
	case raw.PERFATTACH_VALUE_SIGNED_ARRAY:
		return integers[int64](bytes, int(value.ElementSize)), nil
	}
	return nil, nil
}

// integers widens each element, which has this machine's byte order and may be unaligned.
func integers[T int64 | uint64](bytes []byte, size int) []T {
	elements := make([]T, len(bytes)/size)
	for i := range elements {
		var word uint64
		place := unsafe.Pointer(&word)
		copy((*[8]byte)(place)[:], bytes[i*size:][:size])
		switch size {
		case 1:
			elements[i] = T(*(*uint8)(place)) << 56 >> 56
		case 2:
			elements[i] = T(*(*uint16)(place)) << 48 >> 48
		case 4:
			elements[i] = T(*(*uint32)(place)) << 32 >> 32
		default:
			elements[i] = T(word)
		}
	}
	return elements
}

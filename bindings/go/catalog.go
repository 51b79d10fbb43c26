// SPDX-License-Identifier: MIT

package perfattach

import (
	"strings"
	"unsafe"

	"perfattach.invalid/perfattach/internal/raw"
)

// EventKind is where an event's name comes from. Kinds are bits, so several can be asked for.
type EventKind uint32

// The kinds of event.
const (
	AllKinds       EventKind = 0
	KindHardware   EventKind = raw.PERFATTACH_EVENT_HARDWARE   // A generic hardware event.
	KindCache      EventKind = raw.PERFATTACH_EVENT_CACHE      // A generic cache event.
	KindSoftware   EventKind = raw.PERFATTACH_EVENT_SOFTWARE   // An event that the kernel counts.
	KindPreset     EventKind = raw.PERFATTACH_EVENT_PRESET     // A named list of events.
	KindPMU        EventKind = raw.PERFATTACH_EVENT_PMU        // An event that a PMU names in sysfs.
	KindTracepoint EventKind = raw.PERFATTACH_EVENT_TRACEPOINT // A tracepoint. It needs a readable tracefs.
	KindVendor     EventKind = raw.PERFATTACH_EVENT_VENDOR     // A vendor's name, from libpfm4.
	KindUprobe     EventKind = raw.PERFATTACH_EVENT_UPROBE     // A function of a file.
	KindUSDT       EventKind = raw.PERFATTACH_EVENT_USDT       // A USDT probe of a file.
	KindMetric     EventKind = raw.PERFATTACH_EVENT_METRIC     // A name for OpenMetrics. It is no event, so AllKinds leaves it out.
)

func (k EventKind) String() string { return namesOfBits(raw.EventKindNames, uint32(k)) }

// CatalogEntry is one event that the machine offers.
type CatalogEntry struct {
	Name        string // The name to pass to Open.
	Aliases     []string
	Description string
	Unit        string
	Kind        EventKind
	// Reason is why the caller cannot count the event on its own thread, or ReasonNone. Only
	// hardware, cache and software events and metrics are tried.
	Reason Reason
}

// Catalog lists the events of these kinds that the machine offers, ordered by kind.
func Catalog(kinds EventKind) ([]CatalogEntry, error) { return listCatalog(kinds, raw.CatalogOpen) }

// FileCatalog lists the functions and USDT probes of a file, as events. The file is a path, or the
// name of a library or program, such as "libc".
func FileCatalog(file string, kinds EventKind) ([]CatalogEntry, error) {
	var a arguments
	defer a.free()
	name := a.text("the file", file)
	if a.err != nil {
		return nil, a.err
	}
	return listCatalog(kinds, func(opts *raw.CatalogOpts, catalog **raw.Catalog) (int, error) {
		return raw.CatalogOpenFile(name, opts, catalog)
	})
}

func listCatalog(kinds EventKind, open func(*raw.CatalogOpts, **raw.Catalog) (int, error)) ([]CatalogEntry, error) {
	opts := raw.CatalogOpts{Size: uint32(unsafe.Sizeof(raw.CatalogOpts{})), Kinds: uint32(kinds)}
	var catalog *raw.Catalog
	count, err := open(&opts, &catalog)
	if err != nil {
		return nil, public(err)
	}
	defer raw.CatalogClose(catalog)
	entries, err := list(exactly(uint32(count)), func(first *raw.CatalogEntry, capacity, size uintptr) (int, error) {
		return raw.CatalogGetEntries(catalog, first, capacity, size)
	}, catalogEntryFrom)
	return entries, public(err)
}

func catalogEntryFrom(e *raw.CatalogEntry) CatalogEntry {
	entry := CatalogEntry{
		Name: raw.String(e.Name), Description: raw.String(e.Description), Unit: raw.String(e.Unit),
		Kind: EventKind(e.Kind), Reason: Reason(e.Reason),
	}
	if aliases := raw.String(e.Aliases); aliases != "" {
		entry.Aliases = strings.Split(aliases, ",")
	}
	return entry
}

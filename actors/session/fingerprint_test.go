package session

import (
	"cmp"
	"encoding/binary"
	"hash/maphash"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"troupe/messages"
	"troupe/registry"
)

// fingerprinter hashes all that decides what a tree does next. Seqs, jobs and
// tickets are only ever compared, so each counts by its rank among its kind: two
// orderings that differ only in how many events they took are then equal.
type fingerprinter struct {
	shape   []byte
	numbers map[reflect.Type][]uint64
}

var (
	fingerprintSeed = maphash.MakeSeed()
	seqType         = reflect.TypeFor[uint64]()
	timeType        = reflect.TypeFor[time.Time]()
	rankedTypes     = []reflect.Type{seqType, reflect.TypeFor[Job](), reflect.TypeFor[messages.Ticket]()}
	// No decision reads these, or they are the same in every state.
	ignoredTypes = []reflect.Type{
		reflect.TypeFor[messages.Usage](), reflect.TypeFor[Marks](), reflect.TypeFor[*messages.ModelRequest](),
		reflect.TypeFor[*messages.AssistantDelta](), reflect.TypeFor[registry.Provider](), reflect.TypeFor[[]messages.ToolSpec](),
	}
)

func (f *fingerprinter) of(tr *tree) uint64 {
	f.shape, f.numbers = append(f.shape[:0], byte(tr.fault)), map[reflect.Type][]uint64{}
	for _, h := range tr.hosts {
		m := *h.Machine
		m.Seq, m.lastJob, m.Last.Number = 0, 0, 0
		f.add(reflect.ValueOf([]any{&m, h.jobs, h.unanswered, h.ran, h.env.Draining, h.WakeAt().After(h.env.Now)}))
	}
	for _, kind := range rankedTypes {
		ranks := slices.Compact(slices.Sorted(slices.Values(append(f.numbers[kind], 0))))
		for _, n := range f.numbers[kind] {
			rank, _ := slices.BinarySearch(ranks, n)
			f.addInt(int64(rank))
		}
	}
	return maphash.Bytes(fingerprintSeed, f.shape)
}

func (f *fingerprinter) addInt(n int64) { f.shape = binary.AppendVarint(f.shape, n) }

func (f *fingerprinter) add(v reflect.Value) {
	if v.Type() == timeType {
		// Whether a question is claimed matters, and until when does not.
		f.shape = strconv.AppendBool(f.shape, v.IsZero())
		return
	}
	if slices.Contains(ignoredTypes, v.Type()) {
		return
	}
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		f.shape = strconv.AppendBool(f.shape, v.IsNil())
		if !v.IsNil() {
			f.add(v.Elem())
		}
	case reflect.Struct:
		for i := range v.NumField() { //nolint:modernize // Fields also describes each field, which is slow.
			f.add(v.Field(i))
		}
	case reflect.Slice:
		f.addInt(int64(v.Len()))
		for i := range v.Len() {
			f.add(v.Index(i))
		}
	case reflect.Map:
		f.addInt(int64(v.Len()))
		for _, key := range slices.SortedFunc(v.Seq(), compareKeys) {
			f.add(key)
			f.add(v.MapIndex(key))
		}
	case reflect.String:
		f.addString(v.String())
	case reflect.Uint64:
		f.numbers[v.Type()] = append(f.numbers[v.Type()], v.Uint())
	case reflect.Uint8:
		f.addInt(int64(v.Uint()))
	case reflect.Bool:
		f.shape = strconv.AppendBool(f.shape, v.Bool())
	case reflect.Func:
	default:
		f.addInt(v.Int())
	}
}

func compareKeys(a, b reflect.Value) int {
	if a.CanUint() {
		return cmp.Compare(a.Uint(), b.Uint())
	}
	return cmp.Compare(a.String(), b.String())
}

// addString ranks the seq in the id of a message, question, command or call.
func (f *fingerprinter) addString(text string) {
	if kind, rest, _ := strings.Cut(text, "_"); kind == "call" || kind == messages.MessageItem || kind == messages.QuestionItem || kind == messages.CommandItem {
		number, name, _ := strings.Cut(rest, "_")
		if kind != "call" {
			number, name = name, number
		}
		seq, _ := strconv.ParseUint(number, 10, 64)
		f.numbers[seqType], text = append(f.numbers[seqType], seq), name
	}
	f.addInt(int64(len(text)))
	f.shape = append(f.shape, text...)
}

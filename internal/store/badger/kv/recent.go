package kv

// recentBytes bounds each generation of recent.
const recentBytes = 2 << 20

// recent holds the committed values that the next commits are likely to read.
// When the young generation is full, the old one is forgotten.
type recent struct {
	young, old map[string][]byte
	size       int
}

func (r *recent) get(key []byte) ([]byte, bool) {
	value, found := r.young[string(key)]
	if !found {
		value, found = r.old[string(key)]
	}
	return value, found
}

// note must see every committed write.
func (r *recent) note(w write) {
	delete(r.old, string(w.Key))
	if value, found := r.young[string(w.Key)]; found {
		r.size -= entryBytes + len(value)
		delete(r.young, string(w.Key))
	}
	if !w.hot || len(w.Value) > chunkBytes {
		return
	}
	if r.young == nil || r.size >= recentBytes {
		*r = recent{young: map[string][]byte{}, old: r.young}
	}
	r.young[string(w.Key)] = w.Value
	r.size += entryBytes + len(w.Value)
}

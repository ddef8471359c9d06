package store

import "troupe/internal/store/codec"

// The data folder and the archive share these forms, so neither can change.

// AppendFormat2 appends the fields that format 2 added to a head. They end its record.
func (h *Head) AppendFormat2(w codec.Writer) codec.Writer {
	return w.Int(int64(h.UserID)).Time(h.UpdatedAt).Time(h.WakeAt).Text(h.WaitsFor).Time(h.WaitingSince).Int(h.Bytes)
}

// ReadFormat2 is the reverse of [Head.AppendFormat2]. A record of format 1 has
// ended by then, and leaves the fields zero.
func (h *Head) ReadFormat2(r *codec.Reader) {
	if r.More() {
		h.UserID, h.UpdatedAt, h.WakeAt = UserID(r.Int()), r.Time(), r.Time()
		h.WaitsFor, h.WaitingSince, h.Bytes = r.Text(), r.Time(), r.Int()
	}
}

// Append appends the amounts.
func (a Amounts) Append(w codec.Writer) codec.Writer {
	return w.Int(a.Input).Int(a.Cached).Int(a.CacheWrite).Int(a.Output).Int(a.Cost)
}

// ReadAmounts is the reverse of [Amounts.Append].
func ReadAmounts(r *codec.Reader) Amounts {
	return Amounts{Input: r.Int(), Cached: r.Int(), CacheWrite: r.Int(), Output: r.Int(), Cost: r.Int()}
}

package fair

// Bound limits something that can't be taken back or waited for, such as busy sessions in memory.
// When others have filled it, a tenant that holds under a sixteenth is let in all the same.
type Bound struct{ ledger }

// NewBound returns a bound of which nothing is held.
func NewBound(limit int64) Bound { return Bound{ledger{limit: limit, held: Counts{}}} }

// Add changes what a tenant holds.
func (b *Bound) Add(tenant string, delta int64) { b.add(tenant, delta) }

// Full reports whether the tenants together have reached the limit.
func (b *Bound) Full() bool { return b.used >= b.limit }

// Admits reports whether a tenant may take more.
func (b *Bound) Admits(tenant string) bool { return !b.Full() || b.held[tenant]*little < b.limit }

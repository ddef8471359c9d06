// Package fair shares out between tenants what a node has little of, such as calls to a
// model, CPU time and memory for answers, so that none can take all of it.
//
// Nothing is divided up in advance. Instead, what a tenant may hold is tied to what is
// still free. One that is alone gets a large part, and always leaves some for a
// newcomer, who leaves some of that for the next.
package fair

// little divides a limit, to give the part that a tenant can have however much the others want.
const little = 16

// Counts says how much each tenant holds. It has no entry for one that holds nothing.
type Counts map[string]int64

// Add changes what a tenant holds.
func (c Counts) Add(tenant string, delta int64) {
	c[tenant] += delta
	if c[tenant] == 0 {
		delete(c, tenant)
	}
}

// ledger is the account of one limited thing.
type ledger struct {
	limit, used int64
	// ratio is how many times as much as is free a tenant may hold.
	ratio int64
	held  Counts
}

func (l *ledger) add(tenant string, amount int64) {
	l.used += amount
	l.held.Add(tenant, amount)
}

// room returns how much more a tenant may take.
func (l *ledger) room(tenant string) int64 {
	return (l.ratio*(l.limit-l.used+1) - l.held[tenant]) / (l.ratio + 1)
}

package postgres

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	"troupe/internal/store"
)

// pending is an Append that waits for its group.
type pending struct {
	commit store.Commit
	done   func(spent int64, err error)
}

// outcome is a row of troupe.append. Its total is a member's tree's count of tokens,
// or in the rows after the members' a tenant's bytes.
type outcome struct {
	refusal string
	total   int64
	tenant  name
}

// Append implements [store.Log].
func (s *Store) Append(c store.Commit, done func(spent int64, err error)) {
	if err := c.Check(); err != nil {
		done(0, err)
	} else if !s.queue.Add(c.Key.Tenant, &pending{c, done}, c.Size()) {
		done(0, store.ErrClosed)
	}
}

func (s *Store) commit(members []*pending) {
	outcomes, err := s.send(members)
	if len(members) > 1 && sqlState(err) != "" && !errors.Is(err, store.ErrUnavailable) {
		// Nothing was written, and one member may be to blame.
		for i := range members {
			s.commit(members[i : i+1])
		}
		return
	}
	if err == nil {
		for _, o := range outcomes[len(members):] {
			s.stored.note(string(o.tenant), o.total, time.Now())
		}
	}
	for i, member := range members {
		if err != nil {
			member.done(0, err)
		} else {
			member.done(outcomes[i].total, refusals[outcomes[i].refusal])
		}
	}
}

func (s *Store) send(members []*pending) (outcomes []outcome, err error) {
	start := time.Now()
	commits := make([]commitRow, len(members))
	for i, member := range members {
		commits[i] = newCommitRow(&member.commit)
	}
	err = s.call(s.connected, s.appends, once, func(ctx context.Context, conn *pgx.Conn) (err error) {
		const statement = `select coalesce(refusal, ''), coalesce(total, 0), of_tenant from troupe.append($1, $2)`
		result, _ := conn.Query(ctx, statement, commits, nowNanos()) // AppendRows reports the error.
		outcomes, err = pgx.AppendRows(make([]outcome, 0, len(members)+1), result, func(row pgx.CollectableRow) (o outcome, err error) {
			err = row.Scan(&o.refusal, &o.total, &o.tenant)
			return o, err
		})
		return err
	})
	s.metrics.CommitSeconds.Observe(time.Since(start).Seconds())
	s.metrics.CommitBatch.Observe(float64(len(members)))
	return outcomes, err
}

package metrics

import (
	"container/list"
	"sync"
	"time"
)

// underWay holds the times at which the mail that has not settled was posted, oldest first.
type underWay struct {
	mu     sync.Mutex
	posted list.List
}

// MailPosted counts a piece of mail as under way, until done is called.
func (m *Metrics) MailPosted() (done func()) {
	m.OutboxMessages.Inc()
	m.mail.mu.Lock()
	defer m.mail.mu.Unlock()
	entry := m.mail.posted.PushBack(time.Now())
	return func() {
		m.OutboxMessages.Dec()
		m.mail.mu.Lock()
		defer m.mail.mu.Unlock()
		m.mail.posted.Remove(entry)
	}
}

func (u *underWay) oldest() float64 {
	u.mu.Lock()
	defer u.mu.Unlock()
	if first := u.posted.Front(); first != nil {
		return time.Since(first.Value.(time.Time)).Seconds()
	}
	return 0
}

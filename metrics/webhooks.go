package metrics

// WatchWebhook exports a webhook's series before anything has been sent to it.
func (m *Metrics) WatchWebhook(name string) {
	m.webhookBacklog.WithLabelValues(name)
	for _, outcome := range []string{"delivered", "failed", "expired"} {
		m.WebhookDeliveries.WithLabelValues(name, outcome)
	}
}

// SetWebhookBacklog exports how many sessions have events for each webhook. It is for one goroutine at a time.
func (m *Metrics) SetWebhookBacklog(sessions map[string]int) {
	for _, names := range []map[string]int{m.backlogged, sessions} {
		for name := range names {
			m.WatchWebhook(name)
			m.webhookBacklog.WithLabelValues(name).Set(float64(sessions[name]))
		}
	}
	m.backlogged = sessions
}

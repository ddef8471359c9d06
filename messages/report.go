package messages

// Report is the result of a verification.
type Report struct {
	// Sessions, Events and Images count what was checked.
	Sessions uint64 `json:"sessions"`
	Events   uint64 `json:"events"`
	Images   uint64 `json:"images"`
	// Damaged counts the findings, and is 0 for a sound store. Findings has the first 1,000.
	Damaged  int       `json:"damaged"`
	Findings []Finding `json:"findings"`
}

// Finding is one thing that is wrong with a session.
type Finding struct {
	Tenant    string `json:"tenant"`
	SessionID string `json:"sessionId"`
	Text      string `json:"text"`
}

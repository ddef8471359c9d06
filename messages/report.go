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

// Salvaged says what a salvage kept and what it could not.
type Salvaged struct {
	// Sessions counts those that were kept.
	Sessions uint64
	// Files are the damaged files, and Lost the sessions that were left out. A session
	// that was stored only in the damaged bytes has left no name to list.
	Files, Lost []Finding
	// Unsure are sessions that were kept, whole up to some event, but may have had later ones.
	Unsure []Finding
	// LostImages are the ids of the images that kept sessions cite, but whose bytes are gone.
	LostImages []string
}

// Finding is one thing that is wrong with a session, or with a file.
type Finding struct {
	// File is set in place of Tenant and SessionID.
	File      string `json:"file,omitempty"`
	Tenant    string `json:"tenant"`
	SessionID string `json:"sessionId"`
	Text      string `json:"text"`
}

// String words the finding for an operator.
func (f Finding) String() string {
	if f.File != "" {
		return f.File + " " + f.Text
	}
	return f.Tenant + " " + f.SessionID + ": " + f.Text
}

package messages

// WholeText is the most text, in bytes, of a file or a tool's result that a model is given
// at once. It gets the start of a longer one, and reads the rest with a [ReadQuery].
const WholeText = 32 << 10

// ReadQuery asks for a part of a file's text. With only an ID, it asks for the
// attachment as it was first given.
type ReadQuery struct {
	ID      string `json:"id" jsonschema:"The attachment's sha256 id"`
	Page    int    `json:"page,omitzero" jsonschema:"Only this page, slide or sheet, counted from 1"`
	Offset  int    `json:"offset,omitzero" jsonschema:"Characters to skip, from the start of the file or of the page"`
	Pattern string `json:"pattern,omitempty" jsonschema:"Return the lines that match this regular expression (RE2), in any case"`
}

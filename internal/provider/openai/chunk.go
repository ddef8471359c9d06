package openai

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// chunk is one event of a stream, with every member that some server adds.
type chunk struct {
	Choices []choice       `json:"choices"`
	Usage   *usage         `json:"usage"`
	Error   jsontext.Value `json:"error"`
	// Message is set in an error that is not wrapped.
	Message jsontext.Value `json:"message"`
}

type choice struct {
	Index int `json:"index"`
	Delta struct {
		Content          content          `json:"content"`
		Refusal          string           `json:"refusal"`
		Reasoning        string           `json:"reasoning"`
		ReasoningContent string           `json:"reasoning_content"`
		ReasoningDetails []map[string]any `json:"reasoning_details"`
		ToolCalls        []callDelta      `json:"tool_calls"`
	} `json:"delta"`
	FinishReason string         `json:"finish_reason"`
	Error        jsontext.Value `json:"error"`
}

type callDelta struct {
	Index    *int   `json:"index"`
	ID       string `json:"id"`
	Function struct {
		Name string `json:"name"`
		// Arguments is a piece of a string or, from a few servers, the object itself.
		Arguments jsontext.Value `json:"arguments"`
	} `json:"function"`
	ExtraContent jsontext.Value `json:"extra_content"`
}

type usage struct {
	PromptTokens     int64 `json:"prompt_tokens"`
	CompletionTokens int64 `json:"completion_tokens"`
	TotalTokens      int64 `json:"total_tokens"`
	CacheHitTokens   int64 `json:"prompt_cache_hit_tokens"`
	// CacheCreationTokens is Anthropic's name, which some gateways pass on.
	CacheCreationTokens int64 `json:"cache_creation_input_tokens"`
	Details             struct {
		CachedTokens     int64 `json:"cached_tokens"`
		CacheWriteTokens int64 `json:"cache_write_tokens"`
	} `json:"prompt_tokens_details"`
}

// content is a string, or a list of text and thinking blocks.
type content struct{ text, thinking string }

func (c *content) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	if decoder.PeekKind() != '[' {
		return json.UnmarshalDecode(decoder, &c.text)
	}
	var blocks []struct {
		Text     string  `json:"text"`
		Thinking content `json:"thinking"`
	}
	err := json.UnmarshalDecode(decoder, &blocks)
	var text, thinking []byte
	for _, block := range blocks {
		text, thinking = append(text, block.Text...), append(thinking, block.Thinking.text...)
	}
	c.text, c.thinking = string(text), string(thinking)
	return err
}

// The members in which reasoning arrives. Thinking is a block of the content.
const (
	keyReasoning        = "reasoning"
	keyReasoningContent = "reasoning_content"
	keyThinking         = "thinking"
)

// reasoningReplay says how reasoning goes back: the way that it came.
type reasoningReplay struct {
	Key     string         `json:"key,omitempty"`
	Details jsontext.Value `json:"details,omitzero"`
}

// callReplay holds a call's signature.
type callReplay struct {
	ExtraContent jsontext.Value `json:"extraContent"`
}

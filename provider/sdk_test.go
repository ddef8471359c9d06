// The SDKs take minutes to build with the race detector, and these tests have one goroutine.

//go:build !race

package provider_test

import (
	"encoding/json"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2"
	anthropicoption "github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/responses"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"troupe/messages"
	"troupe/tests/mock"
)

// richRequest is a request with every kind of block and setting, as the mock got it.
func richRequest(t *testing.T, api mock.API) []byte {
	server := mock.New(t, mock.Options{Handler: fullReply})
	config := server.Config("claude-opus-5", api)
	config.MaxTokens, config.ReasoningEffort, config.Profile = 2000, "low", "openai"
	model := newModel(t, config)
	reply := mustStream(t, model, story())
	if api == mock.OpenAI {
		// OpenAI sends no reasoning in this API, so its types have no place for any.
		reply.Content = reply.Content[1:]
	}
	mustStream(t, model, continued(story(), reply))
	return server.Requests()[1].Body
}

// plain decodes JSON, and writes content that is one text block as its string.
func plain(t *testing.T, text []byte) map[string]any {
	var body map[string]any
	require.NoError(t, json.Unmarshal(text, &body))
	delete(body, "stream")
	all, _ := body["messages"].([]any)
	for _, message := range all {
		message := message.(map[string]any)
		if parts, _ := message["content"].([]any); len(parts) == 1 && len(parts[0].(map[string]any)) == 2 && parts[0].(map[string]any)["text"] != nil {
			message["content"] = parts[0].(map[string]any)["text"]
		}
	}
	return body
}

func TestTheSDKsTypesHoldAllOfARequest(t *testing.T) {
	types := map[mock.API]any{
		mock.OpenAI:    new(openai.ChatCompletionNewParams),
		mock.Anthropic: new(anthropic.MessageNewParams),
		mock.Responses: new(responses.ResponseNewParams),
	}
	eachAPI(t, func(t *testing.T, api mock.API) {
		body := richRequest(t, api)
		require.NoError(t, json.Unmarshal(body, types[api]))
		if params, ok := types[api].(*responses.ResponseNewParams); ok {
			params.Input.OfInputItemList = inputItems(t, body)
		}
		again, err := json.Marshal(types[api])
		require.NoError(t, err)
		assert.Equal(t, plain(t, body), plain(t, again))
	})
}

// inputItems picks each item's type, which the SDK's unions don't when they decode.
func inputItems(t *testing.T, body []byte) responses.ResponseInputParam {
	var request struct{ Input []json.RawMessage }
	require.NoError(t, json.Unmarshal(body, &request))
	items := make(responses.ResponseInputParam, len(request.Input))
	for i, text := range request.Input {
		var kind struct{ Type, Status string }
		require.NoError(t, json.Unmarshal(text, &kind))
		item := &items[i]
		require.NoError(t, json.Unmarshal(text, map[string]any{
			"": &item.OfMessage, "message": &item.OfMessage, "messagecompleted": &item.OfOutputMessage, "reasoning": &item.OfReasoning,
			"function_call": &item.OfFunctionCall, "function_call_output": &item.OfFunctionCallOutput,
		}[kind.Type+kind.Status]))
	}
	return items
}

func TestTheSDKsReadTheMockAlike(t *testing.T) {
	readers := map[mock.API]func(*testing.T, string) messages.ModelReply{mock.OpenAI: readChat, mock.Anthropic: readMessages, mock.Responses: readResponses}
	eachAPI(t, func(t *testing.T, api mock.API) {
		ours := mustStream(t, answering(t, api, fullReply), hello())
		if ours.Content = withoutReplay(ours.Content); api == mock.OpenAI {
			ours.Content = ours.Content[1:]
		}
		assert.Equal(t, ours, readers[api](t, mock.New(t, mock.Options{Handler: fullReply}).BaseURL(api)))
	})
}

func readChat(t *testing.T, url string) messages.ModelReply {
	service := openai.NewChatCompletionService(option.WithBaseURL(url))
	events := service.NewStreaming(t.Context(), openai.ChatCompletionNewParams{
		Model: "main", Messages: []openai.ChatCompletionMessageParamUnion{openai.UserMessage("hello")},
		StreamOptions: openai.ChatCompletionStreamOptionsParam{IncludeUsage: openai.Bool(true)},
	})
	defer events.Close()
	var whole openai.ChatCompletionAccumulator
	var written int64
	for events.Next() {
		require.True(t, whole.AddChunk(events.Current()))
		// The accumulator leaves this count out.
		written += events.Current().Usage.PromptTokensDetails.CacheWriteTokens
	}
	require.NoError(t, events.Err())
	content := []messages.Block{messages.Text(whole.Choices[0].Message.Content)}
	for _, call := range whole.Choices[0].Message.ToolCalls {
		content = append(content, toolCall(call.ID, call.Function.Name, call.Function.Arguments))
	}
	return messages.ModelReply{Content: content, Usage: messages.Usage{
		InputTokens: whole.Usage.PromptTokens, OutputTokens: whole.Usage.CompletionTokens, CachedTokens: whole.Usage.PromptTokensDetails.CachedTokens,
		CacheWriteTokens: written,
	}}
}

func readMessages(t *testing.T, url string) messages.ModelReply {
	service := anthropic.NewMessageService(anthropicoption.WithBaseURL(url))
	events := service.NewStreaming(t.Context(), anthropic.MessageNewParams{
		Model: "main", MaxTokens: 100, Messages: []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock("hello"))},
	})
	defer events.Close()
	var whole anthropic.Message
	for events.Next() {
		require.NoError(t, whole.Accumulate(events.Current()))
	}
	require.NoError(t, events.Err())
	u := whole.Usage
	reply := messages.ModelReply{Usage: messages.Usage{
		InputTokens: u.InputTokens + u.CacheCreationInputTokens + u.CacheReadInputTokens, OutputTokens: u.OutputTokens, CachedTokens: u.CacheReadInputTokens,
		CacheWriteTokens: u.CacheCreationInputTokens,
	}}
	for _, block := range whole.Content {
		reply.Content = append(reply.Content, map[string]messages.Block{
			"thinking": {Type: messages.BlockReasoning, Text: block.Thinking},
			"text":     messages.Text(block.Text),
			"tool_use": toolCall(block.ID, block.Name, string(block.Input)),
		}[block.Type])
	}
	return reply
}

func readResponses(t *testing.T, url string) messages.ModelReply {
	service := responses.NewResponseService(option.WithBaseURL(url))
	events := service.NewStreaming(t.Context(), responses.ResponseNewParams{Model: "main", Input: responses.ResponseNewParamsInputUnion{
		OfInputItemList: responses.ResponseInputParam{responses.ResponseInputItemParamOfMessage("hello", responses.EasyInputMessageRoleUser)},
	}})
	defer events.Close()
	var whole responses.Response
	for events.Next() {
		require.NotNil(t, events.Current().AsAny(), events.Current().Type)
		whole = events.Current().Response
	}
	require.NoError(t, events.Err())
	reply := messages.ModelReply{Usage: messages.Usage{
		InputTokens: whole.Usage.InputTokens, OutputTokens: whole.Usage.OutputTokens, CachedTokens: whole.Usage.InputTokensDetails.CachedTokens,
		CacheWriteTokens: whole.Usage.InputTokensDetails.CacheWriteTokens,
	}}
	for _, item := range whole.Output {
		switch item := item.AsAny().(type) {
		case responses.ResponseReasoningItem:
			reply.Content = append(reply.Content, messages.Block{Type: messages.BlockReasoning, Text: item.Summary[0].Text})
		case responses.ResponseOutputMessage:
			reply.Content = append(reply.Content, messages.Text(item.Content[0].Text))
		case responses.ResponseFunctionToolCall:
			reply.Content = append(reply.Content, toolCall(item.CallID, item.Name, item.Arguments))
		}
	}
	return reply
}

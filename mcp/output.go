package mcp

import (
	"fmt"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"troupe/messages"
	"troupe/registry"
)

// outputOf turns a result into text and images. Anything else becomes a note, so
// that the model knows it was there.
func outputOf(result *sdk.CallToolResult) registry.ToolOutput {
	if result.InputRequests != nil {
		return registry.ToolOutput{IsError: true, Content: []messages.Part{note("The server asked for more input, which this host does not give.")}}
	}
	output := registry.ToolOutput{IsError: result.IsError}
	for _, content := range result.Content {
		output.Content = append(output.Content, partOf(content))
	}
	// A server that sends both says the same in each, down to the base64 of its images.
	if result.StructuredContent != nil && len(result.Content) == 0 {
		// It was decoded from JSON, so it encodes.
		structured, _ := messages.Marshal(result.StructuredContent)
		output.Content = append(output.Content, text(string(structured)))
	}
	return output
}

func partOf(content sdk.Content) messages.Part {
	switch content := content.(type) {
	case *sdk.TextContent:
		return text(content.Text)
	case *sdk.ImageContent:
		return image(content.MIMEType, content.Data)
	case *sdk.AudioContent:
		return note("Audio of %d bytes was left out.", len(content.Data))
	case *sdk.ResourceLink:
		return note("Resource %s: %s", content.URI, strings.TrimSpace(content.Name+" "+content.Description))
	case *sdk.EmbeddedResource:
		if content.Resource != nil {
			return resource(content.Resource)
		}
	}
	return note("Content of an unknown type was left out.")
}

func resource(r *sdk.ResourceContents) messages.Part {
	switch {
	case len(r.Blob) == 0:
		return text(fmt.Sprintf("[Resource %s]\n%s", r.URI, r.Text))
	case strings.HasPrefix(r.MIMEType, "image/"):
		return image(r.MIMEType, r.Blob)
	case strings.HasPrefix(r.MIMEType, "text/"):
		return text(fmt.Sprintf("[Resource %s]\n%s", r.URI, r.Blob))
	default:
		return note("The resource %s, %d bytes of the type %q, was left out.", r.URI, len(r.Blob), r.MIMEType)
	}
}

func text(text string) messages.Part { return messages.Part{Type: messages.BlockText, Text: text} }

func note(format string, args ...any) messages.Part {
	return text("[" + fmt.Sprintf(format, args...) + "]")
}

func image(mediaType string, data []byte) messages.Part {
	return messages.Upload{MediaType: mediaType, Bytes: data}.Part()
}

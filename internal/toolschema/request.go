package toolschema

import (
	"slices"

	"troupe/messages"
)

// Renaming holds, by name, the tools of a request whose properties the model knows by other names.
type Renaming map[string]*Adapted

// AdaptRequest returns a copy of a request in which each tool has its adapted schema
// or is left out, and earlier calls use the names that the model now sees.
func AdaptRequest(request *messages.ModelRequest, rules Rules) (*messages.ModelRequest, Renaming) {
	var renaming Renaming
	adapted := new(*request)
	adapted.Tools = make([]messages.ToolSpec, 0, len(request.Tools))
	for _, tool := range request.Tools {
		schema := Adapt(tool.InputSchema, rules)
		if schema.Err != nil {
			continue
		}
		tool.InputSchema = schema.Schema
		adapted.Tools = append(adapted.Tools, tool)
		if len(schema.renamed) > 0 {
			if renaming == nil {
				renaming = Renaming{}
			}
			renaming[tool.Name] = schema
		}
	}
	if renaming == nil {
		return adapted, nil
	}
	adapted.Messages = slices.Clone(request.Messages)
	for i := range adapted.Messages {
		if message := &adapted.Messages[i]; message.Role == messages.RoleAssistant {
			message.Content = slices.Clone(message.Content)
			renaming.rename(message.Content, func(schema *Adapted) map[string]string { return schema.renamed })
		}
	}
	return adapted, renaming
}

// Restore gives the calls of a reply the names that their tools know.
func (r Renaming) Restore(content []messages.Block) {
	r.rename(content, func(schema *Adapted) map[string]string { return schema.restored })
}

func (r Renaming) rename(content []messages.Block, names func(*Adapted) map[string]string) {
	for i := range content {
		if block := &content[i]; block.Type == messages.BlockToolCall && r[block.Name] != nil {
			block.Arguments = string(renameMembers([]byte(block.Arguments), names(r[block.Name])))
		}
	}
}

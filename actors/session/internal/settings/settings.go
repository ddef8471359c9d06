// Package settings checks and folds what a caller can set on a session.
package settings

import (
	"cmp"
	"encoding/json"
	"slices"

	"troupe/actors/session/internal/blocks"
	"troupe/messages"
	"troupe/registry"
)

const (
	maxTitle      = 1 << 10
	maxExternalID = 256
	maxSystem     = 1 << 20
	maxMetadata   = 16 << 10
	maxTools      = 128
	maxToolBytes  = 1 << 20
	maxAllowed    = 1 << 10
)

// New checks a caller's request and returns the settings of a new session.
func New(id string, request messages.CreateRequest, offer *registry.Offer, agents Agents) (*messages.SessionCreated, *messages.Error) {
	settings := &messages.SessionCreated{SessionID: id, Model: cmp.Or(request.Model, offer.DefaultModel()), ExternalID: request.ExternalID}
	if request.User != "" {
		if refusal := messages.CheckUser(request.User); refusal != nil {
			return nil, refusal
		}
		settings.User = request.User
	}
	if request.Agent != "" || request.Definition != nil {
		var refusal *messages.Error
		settings.Agent, refusal = chooseAgent(&request, offer, agents)
		if refusal != nil {
			return nil, refusal
		}
		settings.Model, settings.ModelChosen = cmp.Or(request.Model, settings.Agent.Model, settings.Model), request.Model != ""
	}
	if _, refusal := offer.Model(settings.Model); refusal != nil {
		return nil, refusal
	}
	if len(request.ExternalID) > maxExternalID {
		return nil, messages.Invalid("externalId has %d bytes; the limit is %d", len(request.ExternalID), maxExternalID)
	}
	if refusal := checkQuestionTimeout(request.QuestionTimeoutSeconds); refusal != nil {
		return nil, refusal
	}
	settings.QuestionTimeoutSeconds = request.QuestionTimeoutSeconds
	update, refusal := CheckUpdate(settings, &messages.Update{
		Title: &request.Title, System: &request.System, Tools: &request.Tools,
		AllowedTools: request.AllowedTools, Metadata: request.Metadata,
	}, offer)
	if refusal != nil {
		return nil, refusal
	}
	Apply(settings, update)
	return settings, nil
}

// CopyFor returns the settings of a new top-level session that is like another.
func CopyFor(id string, source *messages.SessionCreated) *messages.SessionCreated {
	settings := *source
	settings.SessionID, settings.Ancestors, settings.FollowsParent, settings.ExternalID, settings.ForkedFrom = id, nil, false, "", ""
	return &settings
}

// CheckUpdate checks a caller's request and returns the event that carries it out.
func CheckUpdate(settings *messages.SessionCreated, request *messages.Update, offer *registry.Offer) (*messages.SessionUpdated, *messages.Error) {
	update := &messages.SessionUpdated{Title: request.Title, System: request.System}
	switch {
	case request.AllowedTools != nil && settings.ParentID() != "":
		return nil, messages.Invalid("a child has its parent's allowedTools; change them on the root")
	case request.Title != nil && len(*request.Title) > maxTitle:
		return nil, messages.Invalid("title has %d bytes; the limit is %d", len(*request.Title), maxTitle)
	case request.System != nil && checkSystem(*request.System) != nil:
		return nil, checkSystem(*request.System)
	}
	metadata, refusal := CheckMetadata(request.Metadata)
	if refusal != nil {
		return nil, refusal
	}
	update.Metadata = metadata
	tools := settings.Tools
	if request.Tools != nil {
		update.Tools, refusal = checkTools(*request.Tools, offer)
		tools = *request.Tools
	}
	if refusal == nil && request.AllowedTools != nil {
		refusal = checkToolNames("allowedTools", *request.AllowedTools, settings.AllowedTools, tools, offer)
		update.AllowedTools = new(append([]string{}, *request.AllowedTools...))
	}
	return update, refusal
}

func checkSystem(system string) *messages.Error {
	if len(system) > maxSystem {
		return messages.Errorf(messages.RequestTooLarge, "system has %d bytes; the limit is %d", len(system), maxSystem)
	}
	return nil
}

// checkToolNames refuses a name that matches no tool, since a typo would leave the model
// without one in silence. A name that the session already has may outlast its tool.
func checkToolNames(field string, patterns []string, before *[]string, own []messages.ToolSpec, offer *registry.Offer) *messages.Error {
	if len(patterns) > maxAllowed {
		return messages.Invalid("%s takes up to %d names of tools", field, maxAllowed)
	}
	for _, pattern := range patterns {
		known := before != nil && slices.Contains(*before, pattern) || offer.MayHaveTool(pattern) ||
			slices.ContainsFunc(own, func(tool messages.ToolSpec) bool { return registry.MatchTool(pattern, tool.Name) })
		if !known {
			return messages.Invalid("%s has %.80q, which matches no tool; GET /v1/tools lists them", field, pattern)
		}
	}
	return nil
}

// CheckMetadata is [CheckObject] for the field metadata.
func CheckMetadata(metadata json.RawMessage) (json.RawMessage, *messages.Error) {
	return CheckObject("metadata", metadata)
}

// CheckObject returns a caller's JSON object in its compact form, or nil for none. name is for a refusal.
func CheckObject(name string, object json.RawMessage) (json.RawMessage, *messages.Error) {
	if len(object) == 0 {
		return nil, nil
	}
	if len(object) > maxMetadata {
		return nil, messages.Invalid("%s has %d bytes; the limit is %d", name, len(object), maxMetadata)
	}
	compact, err := messages.Marshal(object)
	switch {
	case err == nil && string(compact) == "null":
		return nil, nil
	case err != nil || compact[0] != '{' || !blocks.Embeddable(compact):
		return nil, messages.Invalid("%s must be a JSON object, nested at most %d deep", name, blocks.MaxNesting)
	}
	return compact, nil
}

func checkTools(specs []messages.ToolSpec, offer *registry.Offer) (*[]messages.ToolSpec, *messages.Error) {
	if len(specs) > maxTools {
		return nil, messages.Invalid("there are %d tools; the limit is %d", len(specs), maxTools)
	}
	var checked []messages.ToolSpec
	size := 0
	for _, spec := range specs {
		size += len(spec.Description) + len(spec.InputSchema)
		if size > maxToolBytes {
			return nil, messages.Errorf(messages.RequestTooLarge, "the tools' descriptions and schemas exceed %d bytes", maxToolBytes)
		}
		spec, err := registry.CheckSpec(spec)
		if err != nil {
			return nil, messages.Invalid("%v", err)
		}
		if !blocks.Embeddable(spec.InputSchema) {
			return nil, messages.Invalid("the input schema of the tool %s is nested more than %d deep", spec.Name, blocks.MaxNesting)
		}
		if offer.HasToolName(spec.Name) || FindTool(checked, spec.Name) != nil {
			return nil, messages.Invalid("there is already a tool named %s; choose another name", spec.Name)
		}
		checked = append(checked, spec)
	}
	return &checked, nil
}

// Apply folds an update.
func Apply(settings *messages.SessionCreated, update *messages.SessionUpdated) {
	switch {
	case update.Agent != nil:
		settings.Agent = update.Agent
	case settings.Agent != nil && update.FollowsParent != nil:
		// A model that is only inherited leaves FollowsParent as it is.
		settings.ModelChosen = true
	}
	set(&settings.Title, update.Title)
	set(&settings.Model, update.Model)
	set(&settings.FollowsParent, update.FollowsParent)
	set(&settings.System, update.System)
	set(&settings.Tools, update.Tools)
	if update.AllowedTools != nil {
		settings.AllowedTools = update.AllowedTools
	}
	if update.Metadata != nil {
		settings.Metadata = update.Metadata
	}
}

func set[T any](field, value *T) {
	if value != nil {
		*field = *value
	}
}

// Allows reports whether the session may have one of the host's tools.
func Allows(settings *messages.SessionCreated, tool string) bool {
	return CallerAllows(settings, tool) && (settings.Agent == nil || matchesAny(settings.Agent.AllowedTools, tool))
}

// CallerAllows is [Allows] for the session's own allowedTools, whatever its agent lists.
func CallerAllows(settings *messages.SessionCreated, tool string) bool {
	return settings.AllowedTools == nil || matchesAny(*settings.AllowedTools, tool)
}

func matchesAny(patterns []string, tool string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return registry.MatchTool(pattern, tool) })
}

// Names reports whether a tool's exact name is in the allowedTools of the session's agent or, without one, in its own.
func Names(settings *messages.SessionCreated, tool string) bool {
	if settings.Agent != nil {
		return slices.Contains(settings.Agent.AllowedTools, tool)
	}
	return settings.AllowedTools != nil && slices.Contains(*settings.AllowedTools, tool)
}

// FindTool returns the tool with a name, or nil.
func FindTool(specs []messages.ToolSpec, name string) *messages.ToolSpec {
	if i := slices.IndexFunc(specs, func(spec messages.ToolSpec) bool { return spec.Name == name }); i >= 0 {
		return &specs[i]
	}
	return nil
}

// SetDefaultTitle gives a session without a title the start of a message. An end user sees
// the title, so in their session it comes only from a message that they see too.
func SetDefaultTitle(settings *messages.SessionCreated, source messages.Source, content []messages.Block) {
	if settings.Title != "" || settings.User != "" && source != messages.FromUser {
		return
	}
	settings.Title = blocks.Headline(messages.TextOf(content))
	if images := messages.Citations(content); settings.Title == "" && len(images) > 0 {
		settings.Title = cmp.Or(blocks.Headline(images[0].Name), "Image")
	}
}

// CheckTakesImages refuses images for a session whose model is text-only. A child that
// follows its parent's model takes them, and its requests have notes for them meanwhile.
func CheckTakesImages(settings *messages.SessionCreated, offer *registry.Offer) *messages.Error {
	if model, _ := offer.Model(settings.Model); settings.FollowsParent || !model.TextOnly() {
		return nil
	}
	code := messages.SessionAttachmentInvalid
	if settings.ParentID() != "" {
		code = messages.SubagentAttachmentInvalid
	}
	return messages.Errorf(code, "the model %s takes no images; send text only, or choose another model", settings.Model).
		Because(messages.ModelDoesNotSupportImages)
}

var noMetadata = json.RawMessage("{}")

// View returns the session as callers see it, as far as its settings say.
func View(settings *messages.SessionCreated) messages.Session {
	view := messages.Session{
		ID: settings.SessionID, ParentID: settings.ParentID(), User: settings.User, Title: settings.Title, Model: settings.Model,
		ExternalID: settings.ExternalID, Metadata: settings.Metadata,
		Inbox: []messages.InboxItem{}, Questions: []messages.Question{},
	}
	if view.ParentID != "" {
		view.RootID, view.FollowsParent = settings.Ancestors[0], new(settings.FollowsParent)
	}
	if settings.Agent != nil {
		view.Agent = &messages.AgentID{Name: settings.Agent.Name, Version: settings.Agent.Version}
	}
	if len(view.Metadata) == 0 {
		view.Metadata = noMetadata
	}
	return view
}

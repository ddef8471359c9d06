package session

import (
	"encoding/json"
	"slices"
	"strings"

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

// Configure checks a caller's request and returns the settings of a new session.
func Configure(id string, request messages.CreateRequest, offer *registry.Offer) (*messages.SessionCreated, *messages.Error) {
	settings := &messages.SessionCreated{SessionID: id, Model: request.Model, ExternalID: request.ExternalID}
	if settings.Model == "" {
		settings.Model = offer.DefaultModel()
	}
	if _, refusal := offer.Model(settings.Model); refusal != nil {
		return nil, refusal
	}
	if len(request.ExternalID) > maxExternalID {
		return nil, invalid("externalId has %d bytes; the limit is %d", len(request.ExternalID), maxExternalID)
	}
	update, refusal := checkUpdate(&messages.Update{
		Title: &request.Title, System: &request.System, Tools: &request.Tools,
		AllowedTools: request.AllowedTools, Metadata: request.Metadata,
	}, offer)
	if refusal != nil {
		return nil, refusal
	}
	applyUpdate(settings, update)
	return settings, nil
}

func (d *decision) update(request *messages.Update) (messages.Session, *messages.Error) {
	if request.AllowedTools != nil && d.parent() != "" {
		return messages.Session{}, invalid("a child has its parent's allowedTools; change them on the root")
	}
	update, refusal := checkUpdate(request, d.Offer)
	if refusal != nil {
		return messages.Session{}, refusal
	}
	d.changeSettings(update)
	return d.View(), nil
}

// changeSettings logs an update, and passes on to children what they inherit.
func (d *decision) changeSettings(update *messages.SessionUpdated) {
	d.emit(update)
	if update.Model == nil && update.AllowedTools == nil {
		return
	}
	inherited := &messages.SessionUpdated{Model: update.Model, AllowedTools: update.AllowedTools}
	for _, id := range d.Family.childIDs() {
		d.send(messages.Mail{Kind: messages.MailInherit, To: id, Inherit: inherited})
	}
}

func (d *decision) inherit(update messages.SessionUpdated) {
	if !d.Settings.FollowsParent {
		update.Model = nil
	}
	if update.Model != nil || update.AllowedTools != nil {
		d.changeSettings(&update)
	}
}

func checkUpdate(request *messages.Update, offer *registry.Offer) (*messages.SessionUpdated, *messages.Error) {
	update := &messages.SessionUpdated{Title: request.Title, System: request.System}
	switch {
	case request.Title != nil && len(*request.Title) > maxTitle:
		return nil, invalid("title has %d bytes; the limit is %d", len(*request.Title), maxTitle)
	case request.System != nil && len(*request.System) > maxSystem:
		return nil, messages.Errorf(messages.RequestTooLarge, "system has %d bytes; the limit is %d", len(*request.System), maxSystem)
	}
	var refusal *messages.Error
	if update.Metadata, refusal = checkMetadata(request.Metadata); refusal != nil {
		return nil, refusal
	}
	if names := request.AllowedTools; names != nil {
		if len(*names) > maxAllowed || slices.ContainsFunc(*names, func(name string) bool { return len(name) > 65 }) {
			return nil, invalid("allowedTools takes up to %d names of tools", maxAllowed)
		}
		update.AllowedTools = new(append([]string{}, *names...))
	}
	if request.Tools != nil {
		update.Tools, refusal = checkTools(*request.Tools, offer)
	}
	return update, refusal
}

func checkMetadata(metadata json.RawMessage) (json.RawMessage, *messages.Error) {
	if len(metadata) == 0 {
		return nil, nil
	}
	if len(metadata) > maxMetadata {
		return nil, invalid("metadata has %d bytes; the limit is %d", len(metadata), maxMetadata)
	}
	compact, err := messages.Marshal(metadata)
	switch {
	case err == nil && string(compact) == "null":
		return nil, nil
	case err != nil || compact[0] != '{' || nesting(compact) > maxNesting:
		return nil, invalid("metadata must be a JSON object, nested at most %d deep", maxNesting)
	}
	return compact, nil
}

func checkTools(specs []messages.ToolSpec, offer *registry.Offer) (*[]messages.ToolSpec, *messages.Error) {
	if len(specs) > maxTools {
		return nil, invalid("there are %d tools; the limit is %d", len(specs), maxTools)
	}
	var checked []messages.ToolSpec
	size := 0
	for _, spec := range specs {
		if size += len(spec.Description) + len(spec.InputSchema); size > maxToolBytes {
			return nil, messages.Errorf(messages.RequestTooLarge, "the tools' descriptions and schemas exceed %d bytes", maxToolBytes)
		}
		spec, err := registry.CheckSpec(spec)
		if err != nil {
			return nil, invalid("%v", err)
		}
		if nesting(spec.InputSchema) > maxNesting {
			return nil, invalid("the input schema of the tool %s is nested more than %d deep", spec.Name, maxNesting)
		}
		_, offered := offer.Tool(spec.Name)
		if offered || findBuiltin(spec.Name) != nil || findSpec(checked, spec.Name) != nil {
			return nil, invalid("there is already a tool named %s; choose another name", spec.Name)
		}
		checked = append(checked, spec)
	}
	return &checked, nil
}

func applyUpdate(settings *messages.SessionCreated, update *messages.SessionUpdated) {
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

// allows reports whether the session may have one of the host's tools.
func (s *State) allows(tool string) bool {
	return s.Settings.AllowedTools == nil || slices.ContainsFunc(*s.Settings.AllowedTools, func(pattern string) bool {
		start, wild := strings.CutSuffix(pattern, "*")
		return tool == pattern || wild && strings.HasPrefix(tool, start)
	})
}

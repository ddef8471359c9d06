package messages

import (
	"errors"
	"fmt"
)

// Code says why a request was refused.
type Code string

// The closed set of refusals.
const (
	SessionAttachmentInvalid  Code = "session/attachment-invalid"
	SubagentAttachmentInvalid Code = "subagent/attachment-invalid"
	SessionNotFound           Code = "session/not-found"
	SubagentNotFound          Code = "subagent/not-found"
	AgentNotFound             Code = "agent/not-found"
	MessageNotFound           Code = "message/not-found"
	QuestionNotFound          Code = "question/not-found"
	TimerNotFound             Code = "timer/not-found"
	RunNotFound               Code = "run/not-found"
	CommandUnknown            Code = "command/unknown"
	AttachmentNotFound        Code = "attachment/not-found"
	RequestInvalid            Code = "request/invalid"
	RequestTooLarge           Code = "request/too-large"
	RequestConflict           Code = "request/conflict"
	RequestUnauthorized       Code = "request/unauthorized"
	RequestForbidden          Code = "request/forbidden"
	InboxFull                 Code = "session/inbox-full"
	SubagentLimit             Code = "subagent/limit"
	TenantLimit               Code = "tenant/limit"
	HostUnavailable           Code = "host/unavailable"
	HostDamaged               Code = "host/damaged"
	TenantStorageFull         Code = "tenant/storage-full"
	HostStorageFull           Code = "host/storage-full"
	HostInternal              Code = "host/internal"
)

// Reason says what is wrong with an attachment.
type Reason string

// Admission codes: the caller can correct these.
const (
	InvalidImageBase64     Reason = "INVALID_IMAGE_BASE64"
	TooManyImages          Reason = "TOO_MANY_IMAGES"
	ImagesTooLarge         Reason = "IMAGES_TOO_LARGE"
	UnsupportedImageType   Reason = "UNSUPPORTED_IMAGE_TYPE"
	ImageTooLarge          Reason = "IMAGE_TOO_LARGE"
	ImageTooManyPixels     Reason = "IMAGE_TOO_MANY_PIXELS"
	ImageDimensionTooLarge Reason = "IMAGE_DIMENSION_TOO_LARGE"
	InvalidImage           Reason = "INVALID_IMAGE"

	TooManyFiles        Reason = "TOO_MANY_FILES"
	UnsupportedFileType Reason = "UNSUPPORTED_FILE_TYPE"
	InvalidFile         Reason = "INVALID_FILE"
	FileTooLarge        Reason = "FILE_TOO_LARGE"
	FileEncrypted       Reason = "FILE_ENCRYPTED"
	UnknownTextEncoding Reason = "UNKNOWN_TEXT_ENCODING"
)

// Codes for references and storage.
const (
	InvalidAttachmentRef    Reason = "INVALID_ATTACHMENT_REF"
	AttachmentNotReferenced Reason = "ATTACHMENT_NOT_REFERENCED"
	AttachmentMissing       Reason = "ATTACHMENT_NOT_FOUND"
	AttachmentCorrupt       Reason = "ATTACHMENT_CORRUPT"
	AttachmentReadFailed    Reason = "ATTACHMENT_READ_FAILED"
	AttachmentWriteFailed   Reason = "ATTACHMENT_WRITE_FAILED"
)

// Codes for a valid attachment that the model, the command or the host does not take.
const (
	ModelDoesNotSupportImages Reason = "MODEL_DOES_NOT_SUPPORT_IMAGES"
	CommandTakesNoImages      Reason = "COMMAND_DOES_NOT_ACCEPT_IMAGES"
	CommandTakesNoFiles       Reason = "COMMAND_DOES_NOT_ACCEPT_FILES"
	AttachmentsDisabled       Reason = "ATTACHMENTS_DISABLED"
)

// DailyLimitReached tells a limit on spending, which lasts until 00:00 UTC, from the tenant's limits that soon pass.
const DailyLimitReached Reason = "DAILY_LIMIT_REACHED"

// UserStorageFull tells an end user who holds all that they may from one whose tenant does.
const UserStorageFull Reason = "USER_STORAGE_FULL"

// IsAdmission reports whether the caller can correct the attachment and try again.
func (r Reason) IsAdmission() bool {
	switch r {
	case InvalidImageBase64, TooManyImages, ImagesTooLarge, UnsupportedImageType,
		ImageTooLarge, ImageTooManyPixels, ImageDimensionTooLarge, InvalidImage,
		TooManyFiles, UnsupportedFileType, InvalidFile, FileTooLarge, FileEncrypted, UnknownTextEncoding:
		return true
	default:
		return false
	}
}

// Error is a refusal. Its message tells the caller what to do.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
	Reason  Reason `json:"reason,omitempty"`
	// Index counts a message's images and files from 0, and names the one at fault.
	Index *int `json:"index,omitempty"`
}

// Errorf returns a refusal.
func Errorf(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// Invalid returns a refusal with the code [RequestInvalid].
func Invalid(format string, args ...any) *Error { return Errorf(RequestInvalid, format, args...) }

// Because sets the reason of a refusal that was just made.
func (e *Error) Because(reason Reason) *Error {
	e.Reason = reason
	return e
}

func (e *Error) Error() string { return e.Message }

// CodeOf returns the code of a refusal, or "" for any other error.
func CodeOf(err error) Code {
	if refusal, ok := errors.AsType[*Error](err); ok {
		return refusal.Code
	}
	return ""
}

// ReasonOf returns the reason of a refusal, or "" if it has none.
func ReasonOf(err error) Reason {
	if refusal, ok := errors.AsType[*Error](err); ok {
		return refusal.Reason
	}
	return ""
}

package attachment

import (
	"bytes"
	"context"
	"errors"
	"image"
	"slices"
	"strings"

	"troupe/internal/store"
	"troupe/messages"
)

// ReadImage implements [Store].
func (s *Service) ReadImage(ctx context.Context, ref messages.Ref) ([]byte, error) {
	return s.read(ctx, ref.AttachmentID, func(data []byte) bool {
		config, format, err := image.DecodeConfig(bytes.NewReader(data))
		return err == nil && len(data) == ref.Bytes && "image/"+format == ref.MediaType && config.Width == ref.Width && config.Height == ref.Height
	})
}

// ReadFile implements [Store].
func (s *Service) ReadFile(ctx context.Context, ref messages.Ref) ([]byte, error) {
	return s.read(ctx, ref.AttachmentID, func(data []byte) bool { return len(data) == ref.Bytes })
}

// ReadText implements [Store].
func (s *Service) ReadText(ctx context.Context, ref messages.Ref) ([]byte, error) {
	x, err := s.readIndex(ctx, ref)
	if err != nil {
		return nil, err
	}
	return s.readIndexedText(ctx, x)
}

func (s *Service) readIndex(ctx context.Context, ref messages.Ref) (*index, error) {
	if !ref.IsFile() {
		return nil, messages.Invalid("the attachment %s is an image, and has no text", ref.AttachmentID)
	}
	x := new(index)
	_, err := s.read(ctx, store.DerivedID(ref.AttachmentID, ref.Derived.Index), func(data []byte) bool { return messages.Unmarshal(data, x) == nil })
	return x, err
}

func (s *Service) readIndexedText(ctx context.Context, x *index) ([]byte, error) {
	return s.read(ctx, x.Text, func(data []byte) bool { return len(data) == x.TextBytes })
}

// hashIn returns the part of an object's id that is the hash of its bytes.
func hashIn(id string) string { return id[strings.LastIndex(id, "/")+1:] }

// read returns an object whose bytes have its hash, and are as expected.
func (s *Service) read(ctx context.Context, id string, expected func([]byte) bool) ([]byte, error) {
	if s == nil {
		return nil, disabled()
	}
	ids := strings.SplitN(id, "/", 2)
	if slices.ContainsFunc(ids, func(id string) bool { return !messages.IsAttachmentID(id) }) {
		return nil, messages.Errorf(messages.AttachmentNotFound,
			`an attachment id is "sha256:" and 64 lower-case hex digits`).Because(messages.InvalidAttachmentRef)
	}
	data, err := s.config.Objects.Object(ctx, id)
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case errors.Is(err, ErrNotStored):
		return nil, messages.Errorf(messages.AttachmentNotFound,
			"the attachment %s is not stored; send it again", ids[0]).Because(messages.AttachmentMissing)
	case err != nil:
		s.config.Log.Error().Err(err).Str("attachment", id).Msg("reading an attachment failed")
		return nil, messages.Errorf(messages.HostUnavailable,
			"the attachment %s could not be read; try again", ids[0]).Because(messages.AttachmentReadFailed)
	case messages.AttachmentID(data) != hashIn(id) || !expected(data):
		s.config.Log.Error().Str("attachment", id).Msg("a stored attachment does not match its reference")
		return nil, messages.Errorf(messages.HostInternal,
			"the stored attachment %s is damaged; send it again to mend it", ids[0]).Because(messages.AttachmentCorrupt)
	}
	return data, nil
}

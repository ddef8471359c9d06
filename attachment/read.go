package attachment

import (
	"bytes"
	"context"
	"errors"
	"image"

	"troupe/messages"
)

// ReadImage implements [Store].
func (s *Service) ReadImage(ctx context.Context, ref messages.Ref) ([]byte, error) {
	if s == nil {
		return nil, disabled()
	}
	id := ref.AttachmentID
	if !messages.IsAttachmentID(id) {
		return nil, messages.Errorf(messages.AttachmentNotFound,
			`an attachment id is "sha256:" and 64 lower-case hex digits`).Because(messages.InvalidAttachmentRef)
	}
	data, err := s.config.Objects.Object(ctx, id)
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case errors.Is(err, ErrNotStored):
		return nil, messages.Errorf(messages.AttachmentNotFound,
			"the image %s is not stored; send it again", id).Because(messages.AttachmentMissing)
	case err != nil:
		s.config.Log.Error().Err(err).Str("attachment", id).Msg("reading an image failed")
		return nil, messages.Errorf(messages.HostUnavailable,
			"the image %s could not be read; try again", id).Because(messages.AttachmentReadFailed)
	case !matches(ref, data):
		s.config.Log.Error().Str("attachment", id).Msg("a stored image does not match its reference")
		return nil, messages.Errorf(messages.HostInternal,
			"the stored image %s is damaged; send it again to mend it", id).Because(messages.AttachmentCorrupt)
	}
	return data, nil
}

func matches(ref messages.Ref, data []byte) bool {
	if len(data) != ref.Bytes || messages.AttachmentID(data) != ref.AttachmentID {
		return false
	}
	config, format, err := image.DecodeConfig(bytes.NewReader(data))
	return err == nil && "image/"+format == ref.MediaType && config.Width == ref.Width && config.Height == ref.Height
}

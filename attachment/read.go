package attachment

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"image"
	"strings"

	"troupe/internal/store"
	"troupe/messages"
)

const idPrefix = "sha256:"

// ReadImage returns the bytes that ref names, having checked them against its
// hash, length, type and size. They are the caller's own. Whether the caller may
// read them is not judged here.
func (s *Service) ReadImage(ctx context.Context, ref messages.Ref) ([]byte, error) {
	id := ref.AttachmentID
	if !validID(id) {
		return nil, messages.Errorf(messages.AttachmentNotFound,
			"an attachment id is %q and 64 lower-case hex digits", idPrefix).Because(messages.InvalidAttachmentRef)
	}
	data, err := s.config.Objects.Object(ctx, id)
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case errors.Is(err, store.ErrNotFound):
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
	if len(data) != ref.Bytes || idOf(data) != ref.AttachmentID {
		return false
	}
	config, format, err := image.DecodeConfig(bytes.NewReader(data))
	return err == nil && "image/"+format == ref.MediaType && config.Width == ref.Width && config.Height == ref.Height
}

func idOf(data []byte) string {
	sum := sha256.Sum256(data)
	return idPrefix + hex.EncodeToString(sum[:])
}

func validID(id string) bool {
	digits, ok := strings.CutPrefix(id, idPrefix)
	return ok && len(digits) == 2*sha256.Size && strings.Trim(digits, "0123456789abcdef") == ""
}

package attachment

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"troupe/attachment/imagetest"
	"troupe/messages"
)

func TestReadChecksTheReference(t *testing.T) {
	s := start(t, Config{})
	good, _ := save(t, s, "", imagetest.SmallPNG(1))
	for name, c := range map[string]struct {
		change func(*messages.Ref)
		code   messages.Code
		reason messages.Reason
	}{
		"path":     {func(r *messages.Ref) { r.AttachmentID = "sha256:0" + strings.Repeat("../", 20) + "000" }, messages.AttachmentNotFound, messages.InvalidAttachmentRef},
		"capitals": {func(r *messages.Ref) { r.AttachmentID = "sha256:" + strings.Repeat("A", 64) }, messages.AttachmentNotFound, messages.InvalidAttachmentRef},
		"missing":  {func(r *messages.Ref) { r.AttachmentID = messages.AttachmentID(nil) }, messages.AttachmentNotFound, messages.AttachmentMissing},
		"length":   {func(r *messages.Ref) { r.Bytes++ }, messages.HostInternal, messages.AttachmentCorrupt},
		"type":     {func(r *messages.Ref) { r.MediaType = "image/jpeg" }, messages.HostInternal, messages.AttachmentCorrupt},
		"size":     {func(r *messages.Ref) { r.Height++ }, messages.HostInternal, messages.AttachmentCorrupt},
	} {
		t.Run(name, func(t *testing.T) {
			ref := good
			c.change(&ref)
			_, err := s.ReadImage(t.Context(), ref)
			assertRefusal(t, err, c.code, c.reason)
		})
	}
}

func TestAFlippedByteIsCorruptUntilSentAgain(t *testing.T) {
	objects := newObjects()
	s := start(t, Config{Objects: objects})
	ref, stored := save(t, s, "", imagetest.SmallPNG(1))
	stored[len(stored)/2] ^= 1
	require.NoError(t, objects.PutObject(t.Context(), ref.AttachmentID, stored))
	_, err := s.ReadImage(t.Context(), ref)
	assertRefusal(t, err, messages.HostInternal, messages.AttachmentCorrupt)

	mended, _ := save(t, s, "", imagetest.SmallPNG(1))
	assert.Equal(t, ref, mended)
}

func TestAFailedRead(t *testing.T) {
	objects := newObjects()
	objects.before = func(context.Context, string) error { return errors.New("input/output error") }
	_, err := start(t, Config{Objects: objects}).ReadImage(t.Context(), messages.Ref{AttachmentID: messages.AttachmentID(nil)})
	assertRefusal(t, err, messages.HostUnavailable, messages.AttachmentReadFailed)
}

func TestACancelledReadIsNoStorageFault(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err := start(t, Config{Objects: stuck("Object")}).ReadImage(ctx, messages.Ref{AttachmentID: messages.AttachmentID(nil)})
		assert.Equal(t, context.DeadlineExceeded, err)
	})
}

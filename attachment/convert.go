package attachment

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"runtime"
	"runtime/debug"
	"time"

	"github.com/rs/zerolog"

	"troupe/attachment/internal/decode"
	"troupe/attachment/internal/normalise"
	"troupe/messages"
)

const (
	// decoderMemory bounds the process that decodes a document or a rare image.
	decoderMemory = 512 << 20
	// decoderIdleTime keeps a decoder for the next file of a conversation, since some take a second to start.
	decoderIdleTime = time.Minute
	// largeImage is the decoded size from which a common image goes to a decoder's process too.
	// In the host, its pixels would stay until the heap had doubled.
	largeImage = 64 << 20
)

// newDecoders lets two work even on a small machine, so that one slow file does not hold
// up all others, but never more than fit in half of the host's memory.
func newDecoders(p policy, log zerolog.Logger) *decode.Pool {
	fit := debug.SetMemoryLimit(-1) / 2 / decoderMemory
	workers := max(min(int64(max(runtime.GOMAXPROCS(0)/2, 2)), fit), 1)
	return decode.NewPool(int(workers), time.Duration(p.files.MaxDecodeSeconds)*time.Second, decoderIdleTime, log)
}

func (p policy) request(data []byte) *decode.Request {
	return &decode.Request{
		Data: data, MaxMemory: decoderMemory, MaxText: MaxFileBytes, MaxPictures: maxPictureBytes,
		MaxPixels: p.MaxPixels, MaxDimension: p.MaxDimension, MaxImages: p.maxSlices(),
	}
}

// convert decodes a member that has been screened, when the host has room for that.
func (s *Service) convert(ctx context.Context, m member) (ready prepared, err error) {
	job := func() error {
		return m.open(func(data []byte) error {
			result, err := s.decode(ctx, m, data)
			switch {
			case err != nil:
			case m.isFile:
				ready, err = prepareFile(m.name, bytes.Clone(data), result)
			default:
				ready = prepareImages(m.name, result.Images)
			}
			return err
		})
	}
	switch {
	case m.format.decoder != "":
		err = s.decoders.Turn(ctx, job)
	case m.isFile:
		err = s.pool.runOnText(ctx, m.size, job)
	default:
		err = s.pool.run(ctx, int64(m.size)+m.header.Memory(m.size), job)
	}
	return ready, cmp.Or(ctx.Err(), s.policy.explain(m, err))
}

func (s *Service) decode(ctx context.Context, m member, data []byte) (*decode.Result, error) {
	request := s.policy.request(data)
	switch {
	case m.format.decoder != "":
		return s.decoders.Decode(ctx, m.format.decoder, request)
	case m.isFile:
		return readText(data, m.mediaType)
	case m.header.DecodedBytes >= largeImage:
		// Its header says what it needs, and the pool has made room for that.
		request.MaxMemory += m.header.DecodedBytes
		return s.decoders.Decode(ctx, "large", request)
	}
	images, err := normalise.Normalise(ctx, data)
	if err != nil {
		return nil, decode.Damage(err.Error())
	}
	return &decode.Result{Images: decode.Images(m.header, images)}, nil
}

// explain turns a decoder's error into a refusal, if the member is its cause.
func (p policy) explain(m member, err error) error {
	if refusal, ok := errors.AsType[*decode.Refusal](err); ok {
		return m.refuse(refusal.Reason, "%s", refusal.Problem)
	}
	tooLarge := m.either(messages.ImageTooManyPixels, messages.FileTooLarge)
	switch {
	case errors.As(err, new(decode.Damage)):
		return m.damaged(err)
	case errors.Is(err, decode.ErrCrashed):
		return m.damaged(decode.ErrCrashed)
	case errors.Is(err, decode.ErrTime):
		return m.refuse(tooLarge, "takes over %d seconds to read; send a smaller one, or send it in parts", p.files.MaxDecodeSeconds)
	case errors.Is(err, decode.ErrMemory):
		return m.refuse(tooLarge, "takes over %s of memory to read; send a smaller one, or send it in parts", size(decoderMemory))
	default:
		return err
	}
}

func prepareImages(name string, images []decode.Image) (ready prepared) {
	for _, image := range images {
		ref := imageRef(name, image.Image)
		if image.Original != (messages.Dimensions{Width: image.Width, Height: image.Height}) {
			ref.OriginalDimensions = new(image.Original)
		}
		ready.blocks = append(ready.blocks, messages.Image(ref))
		ready.objects = append(ready.objects, object{ref.AttachmentID, image.Data})
	}
	return ready
}

func imageRef(name string, image normalise.Image) messages.Ref {
	return messages.Ref{
		AttachmentID: messages.AttachmentID(image.Data), MediaType: image.MediaType, Bytes: len(image.Data),
		Width: image.Width, Height: image.Height, Name: name,
	}
}

package attachment

import (
	"context"
	"slices"

	"troupe/messages"
)

// File is an image as raw bytes, which decide its type. Data must not change
// once it is handed over.
type File struct {
	Data []byte
	// Name is optional. Only its last path element is kept.
	Name string
}

// ValidateImage reports whether SaveImage would admit file. It writes nothing.
func (s *Service) ValidateImage(ctx context.Context, file File) error {
	work, stop := s.untilClosed(ctx)
	defer stop()
	_, err := s.prepare(work, []member{fileMember(0, file)})
	return s.explain(ctx, err)
}

// SaveImage stores one image. It returns one reference, or for a page capture
// one for each slice, from the top down.
func (s *Service) SaveImage(ctx context.Context, file File) ([]messages.Ref, error) {
	return s.SaveImages(ctx, []File{file})
}

// SaveImages stores the images of one message, and returns all of their
// references, in order, or none.
func (s *Service) SaveImages(ctx context.Context, files []File) ([]messages.Ref, error) {
	refs, err := s.admit(ctx, members(files, fileMember))
	return slices.Concat(refs...), err
}

// AdmitEncodedImages is SaveImages for uploads, which must be canonical base64.
func (s *Service) AdmitEncodedImages(ctx context.Context, uploads []messages.Upload) ([]messages.Ref, error) {
	refs, err := s.admit(ctx, members(uploads, uploadMember))
	return slices.Concat(refs...), err
}

// AdmitPromptContent turns a message's parts into blocks, in order. Text passes
// through as it is; images are admitted as by AdmitEncodedImages.
func (s *Service) AdmitPromptContent(ctx context.Context, parts []messages.Part) ([]messages.Block, error) {
	var uploads []messages.Upload
	for i, part := range parts {
		if part.Type == messages.BlockImage {
			uploads = append(uploads, messages.Upload{Data: part.Data, Name: part.Name})
		} else if part.Type != messages.BlockText {
			return nil, messages.Errorf(messages.RequestInvalid, `part %d has the type %.40q; use "text" or "image"`, i+1, part.Type)
		}
	}
	refs, err := s.admit(ctx, members(uploads, uploadMember))
	if err != nil {
		return nil, err
	}
	blocks := make([]messages.Block, 0, len(parts))
	for _, part := range parts {
		if part.Type == messages.BlockText {
			blocks = append(blocks, messages.Text(part.Text))
			continue
		}
		for _, ref := range refs[0] {
			blocks = append(blocks, messages.Image(ref))
		}
		refs = refs[1:]
	}
	return blocks, nil
}

func members[T any](images []T, convert func(int, T) member) []member {
	batch := make([]member, len(images))
	for i, image := range images {
		batch[i] = convert(i, image)
	}
	return batch
}

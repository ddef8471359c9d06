package attachment

import (
	"context"
	"slices"

	"troupe/messages"
)

// Store is the seam through which a host admits and reads every attachment. A Go
// program gets it from its host. It is safe for concurrent use.
//
// What is saved is safe from collection until the context of the call that saved
// it ends. Test an error with [IsAdmissionError] to learn whether the attachment is at fault.
type Store interface {
	// ValidateImage reports whether SaveImage would admit file. It writes nothing.
	ValidateImage(ctx context.Context, file File) error
	// SaveImage stores one image. It returns one reference, or for a page capture
	// one for each slice, from the top down.
	SaveImage(ctx context.Context, file File) ([]messages.Ref, error)
	// SaveImages stores the images of one message, under the limits on a message.
	// It validates all before it writes any, writes them in order, and returns the
	// references of each file only once all are durable.
	SaveImages(ctx context.Context, files []File) ([][]messages.Ref, error)
	// AdmitEncodedImages is SaveImages for uploads, whose Data must be canonical base64.
	AdmitEncodedImages(ctx context.Context, uploads []messages.Upload) ([][]messages.Ref, error)
	// ReadImage returns a copy of the bytes that ref names, having checked them against
	// its hash, length, type and size. It does not ask who may read them.
	ReadImage(ctx context.Context, ref messages.Ref) ([]byte, error)
	// AdmitPromptContent turns a message's parts into blocks, in order. It stores its images
	// and files as one batch, on the terms of SaveImages.
	AdmitPromptContent(ctx context.Context, parts []messages.Part) ([]messages.Block, error)
	// ReadFile returns a file as it was sent, having checked its hash and length. It does not
	// ask who may read it, and nor does ReadText, which returns the text that was found in it.
	ReadFile(ctx context.Context, ref messages.Ref) ([]byte, error)
	ReadText(ctx context.Context, ref messages.Ref) ([]byte, error)
}

// IsAdmissionError reports whether err refuses an attachment for a fault that its sender
// can correct. [messages.ReasonOf] names the fault.
func IsAdmissionError(err error) bool { return messages.ReasonOf(err).IsAdmission() }

// File is an image as raw bytes, which decide its type. Data must not change
// until the call that takes it returns.
type File struct {
	Data []byte
	// Name is optional. Only its last path element is kept.
	Name string

	// base64, unless nil, is the file as it was uploaded. It is decoded only when needed.
	base64 *string
	// anyType is for what was sent as a file, and need not be an image.
	anyType   bool
	mediaType string
}

func fileOf(upload messages.Upload) File {
	file := File{Data: upload.Bytes, Name: upload.Name, mediaType: upload.MediaType}
	if len(upload.Bytes) == 0 || upload.Data != "" {
		file.base64 = &upload.Data
	}
	return file
}

// ValidateImage implements [Store].
func (s *Service) ValidateImage(ctx context.Context, file File) error {
	if s == nil {
		return disabled()
	}
	work, stop := s.untilClosed(ctx)
	defer stop()
	_, err := s.prepare(work, []File{file})
	return s.callerError(ctx, err)
}

// SaveImage implements [Store].
func (s *Service) SaveImage(ctx context.Context, file File) ([]messages.Ref, error) {
	refs, err := s.SaveImages(ctx, []File{file})
	return slices.Concat(refs...), err
}

// SaveImages implements [Store].
func (s *Service) SaveImages(ctx context.Context, files []File) (refs [][]messages.Ref, _ error) {
	saved, err := s.admit(ctx, files)
	for _, blocks := range saved {
		refs = append(refs, messages.Citations(blocks))
	}
	return refs, err
}

// AdmitEncodedImages implements [Store].
func (s *Service) AdmitEncodedImages(ctx context.Context, uploads []messages.Upload) ([][]messages.Ref, error) {
	files := make([]File, len(uploads))
	for i, upload := range uploads {
		files[i] = fileOf(upload)
	}
	return s.SaveImages(ctx, files)
}

// AdmitPromptContent implements [Store].
func (s *Service) AdmitPromptContent(ctx context.Context, parts []messages.Part) ([]messages.Block, error) {
	// Each part becomes a run of blocks, since a page capture becomes several.
	runs := make([][]messages.Block, len(parts))
	var files []File
	var places []int
	for i, part := range parts {
		switch part.Type {
		case messages.BlockText:
			runs[i] = []messages.Block{messages.Text(part.Text)}
			continue
		case messages.BlockImage, messages.BlockFile:
			file := fileOf(messages.Upload{Data: part.Data, Bytes: part.Bytes, Name: part.Name, MediaType: part.MediaType})
			file.anyType = part.Type == messages.BlockFile
			files, places = append(files, file), append(places, i)
			continue
		case messages.BlockReasoning, messages.BlockToolCall:
		}
		return nil, messages.Errorf(messages.RequestInvalid, `part %d has the type %.40q; use "text", "image" or "file"`, i+1, part.Type)
	}
	saved, err := s.admit(ctx, files)
	if err != nil {
		return nil, err
	}
	for i, place := range places {
		runs[place] = saved[i]
	}
	return slices.Concat(runs...), nil
}

func disabled() error {
	return messages.Errorf(messages.SessionAttachmentInvalid, "this host stores no images or files; send text only").
		Because(messages.AttachmentsDisabled)
}

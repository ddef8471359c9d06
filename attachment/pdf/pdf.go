// Package pdf lets a host read PDF files. A program imports it for that effect alone:
//
//	import _ "troupe/attachment/pdf"
//
// It links PDFium, compiled to WebAssembly, which runs in a child process of the program.
package pdf

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"

	"github.com/klippa-app/go-pdfium"
	pdferrors "github.com/klippa-app/go-pdfium/errors"
	"github.com/klippa-app/go-pdfium/requests"
	"github.com/klippa-app/go-pdfium/webassembly"
	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"

	"troupe/attachment/internal/decode"
	"troupe/messages"
)

func init() {
	r := new(reader)
	decode.Register(decode.Decoder{Name: "pdf", Prepare: r.prepare, Decode: r.decode})
}

// reader gives each file an instance of PDFium of its own, so that none can see another's.
type reader struct{ instances pdfium.Pool }

// prepare compiles PDFium, which takes seconds unless the cache has it. A cache that
// can't be used, as on a read-only disk, only costs that time.
func (r *reader) prepare(folder string) error {
	config := wazero.NewRuntimeConfig().WithCoreFeatures(api.CoreFeaturesV2 | experimental.CoreFeaturesExceptionHandling)
	if folder != "" {
		cache, err := wazero.NewCompilationCacheWithDir(folder)
		if err == nil && r.compile(config.WithCompilationCache(cache)) == nil {
			return nil
		}
		_ = os.RemoveAll(folder)
	}
	return r.compile(config)
}

func (r *reader) compile(config wazero.RuntimeConfig) (err error) {
	r.instances, err = webassembly.Init(webassembly.Config{
		MaxTotal: 1, RuntimeConfig: config, Stdout: io.Discard, Stderr: io.Discard,
		// Without an empty one, the library mounts the host's whole file system.
		FSConfig: wazero.NewFSConfig(),
	})
	return err
}

func (r *reader) decode(request *decode.Request) (*decode.Result, error) {
	if !hasEnd(request.Data) {
		return nil, errors.New("the file is cut short")
	}
	instance, err := r.instances.GetInstanceWithContext(context.Background())
	if err != nil {
		return nil, err
	}
	defer instance.Close()
	opened, err := instance.OpenDocument(&requests.OpenDocument{File: &request.Data})
	if errors.Is(err, pdferrors.ErrPassword) || errors.Is(err, pdferrors.ErrSecurity) {
		return nil, decode.Refuse(messages.FileEncrypted, "needs a password; save a copy without one, and send that")
	}
	if err != nil {
		return nil, err
	}
	count, err := instance.FPDF_GetPageCount(&requests.FPDF_GetPageCount{Document: opened.Document})
	if err != nil {
		return nil, err
	}
	if count.PageCount == 0 {
		return nil, errors.New("it has no pages")
	}
	out := decode.NewWriter(request)
	for i := 0; i < count.PageCount && out.Err() == nil; i++ {
		p := page{instance, requests.Page{ByIndex: &requests.PageByIndex{Document: opened.Document, Index: i}}}
		if err := p.write(out); err != nil {
			return nil, err
		}
	}
	return out.Result("application/pdf")
}

// hasEnd looks for the marker that ends a PDF. PDFium would mend a file that is cut
// short, and say nothing of the pages that are lost.
func hasEnd(data []byte) bool {
	const slack = 1024
	data = bytes.TrimRight(data, "\x00 \r\n")
	tail := data[max(len(data)-slack, 0):]
	end := bytes.LastIndex(tail, []byte("%%EOF"))
	// An object after the marker is the start of an update that has no end.
	return end >= 0 && !bytes.Contains(tail[end:], []byte(" obj"))
}

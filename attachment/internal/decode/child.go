package decode

import (
	"bufio"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"runtime/metrics"
)

// greeting says that a child is ready. Whatever the program's other init functions print comes
// before it. The rest of its line, if there is any, says why the child could not confine itself.
const greeting = "troupe decoder ready:"

// keptMemory is how much a child may have grown since it was ready, and still wait for another request.
const keptMemory = 128 << 20

// response answers a [Request] with one of its first three fields.
type response struct {
	Result  *Result
	Refusal *Refusal
	Damage  string
	// Spent asks the host to stop the child, which gives its memory back at once.
	Spent bool
}

// requestHeader is a request without its file, which follows as it is. Encoding the
// file would leave copies of it in the host's heap.
type requestHeader struct {
	Request Request
	Length  int
}

func writeRequest(to io.Writer, request *Request) error {
	header := requestHeader{*request, len(request.Data)}
	header.Request.Data = nil
	if err := gob.NewEncoder(to).Encode(header); err != nil {
		return err
	}
	_, err := to.Write(request.Data)
	return err
}

func readRequest(from *bufio.Reader) (*Request, error) {
	var header requestHeader
	if err := gob.NewDecoder(from).Decode(&header); err != nil {
		return nil, err
	}
	header.Request.Data = make([]byte, header.Length)
	_, err := io.ReadFull(from, header.Request.Data)
	return &header.Request, err
}

// serve answers the requests on standard input until that ends.
func serve(decoder Decoder) error {
	out := os.Stdout
	os.Stdout = os.Stderr // What a library prints must not mix with the responses.
	debug.SetMemoryLimit(2 * keptMemory)
	if decoder.Prepare != nil {
		if err := decoder.Prepare(os.Getenv(cacheVariable)); err != nil {
			return err
		}
	}
	// A container or an emulator may forbid the filter. The decoders then have the isolation that they have on other systems.
	problem := ""
	if err := confine(); err != nil {
		problem = err.Error()
	}
	if _, err := fmt.Fprintln(out, greeting+problem); err != nil {
		return err
	}
	ready := heldMemory()
	for in := bufio.NewReader(os.Stdin); ; {
		request, err := readRequest(in)
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		}
		answer := respond(decoder, request)
		answer.Spent = heldMemory() > ready+keptMemory
		if err := gob.NewEncoder(out).Encode(answer); err != nil {
			return err
		}
	}
}

func respond(decoder Decoder, request *Request) response {
	debug.SetMemoryLimit(request.MaxMemory / 2)
	result, err := decoder.Decode(request)
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		return response{Refusal: refusal}
	}
	if err != nil {
		return response{Damage: fmt.Sprintf("%.200s", err)}
	}
	return response{Result: result}
}

func heldMemory() uint64 {
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	metrics.Read(samples)
	return samples[0].Value.Uint64() - samples[1].Value.Uint64()
}

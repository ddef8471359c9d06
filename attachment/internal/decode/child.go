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

// keptMemory is what a child may hold on to between requests.
const keptMemory = 128 << 20

// response answers a [Request] with one of its fields.
type response struct {
	Result  *Result
	Refusal *Refusal
	Damage  string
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
	for in := bufio.NewReader(os.Stdin); ; {
		var request Request
		switch err := gob.NewDecoder(in).Decode(&request); {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		}
		answer := respond(decoder, &request)
		releaseMemory() // The host may start other work as soon as it has the answer.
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

func releaseMemory() {
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	metrics.Read(samples)
	if samples[0].Value.Uint64()-samples[1].Value.Uint64() > keptMemory {
		debug.FreeOSMemory()
	}
}

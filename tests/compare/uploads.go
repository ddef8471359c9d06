package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"troupe/attachment/imagetest"
	"troupe/internal/bench"
	"troupe/internal/testenv"
	"troupe/messages"
)

var samples = []struct {
	what, file string
	target     float64
}{
	{"12 MP phone photo", "jpeg-phone-12mp-gps-orientation-6.jpg", 2},
	{"screenshot of an editor", "png-screenshot-editor-alpha-icc.png", 2},
	{"screenshot of a terminal", "png-screenshot-terminal-icc.png", 2},
	{"small clean PNG", "png-clean-small.png", noTarget},
	{"lossy WebP", "webp-lossy.webp", noTarget},
}

// uploads counts all that the host does for a prompt with images: reading the
// body, admission, the commits, and the turn that sends them to the model.
func uploads(t *trial) {
	if _, err := os.Stat(filepath.Join(testenv.NodeDir(), "node_modules", "sharp")); err != nil || t.Images == "" {
		t.skip(`it needs --images, and sharp from "npm ci --prefix tests/node"`)
		return
	}
	url := t.serve(instant())
	// The host warms up as sharp does, and so has its memory at hand.
	warmUp := imagetest.Upload("", imagetest.Photo(scale(t, 4000, 40), scale(t, 3000, 30))).Part()
	for _, sample := range scale(t, samples, samples[3:4]) {
		t.upload(url, warmUp, sample.what, sample.target, filepath.Join(t.Images, sample.file))
	}
	var batch []string
	for dir := t.dir(); len(batch) < scale(t, 20, 2); {
		path := filepath.Join(dir, fmt.Sprint(len(batch), ".jpg"))
		check(os.WriteFile(path, imagetest.Photo(scale(t, 2400, 24), scale(t, 1800, 18)+len(batch)), 0o600))
		batch = append(batch, path)
	}
	t.upload(url, warmUp, "20 JPEGs of 4 MP", noTarget, batch...)
}

func (t *trial) upload(modelURL string, warmUp messages.Part, what string, target float64, paths ...string) {
	var content []messages.Part
	for _, path := range paths {
		content = append(content, imagetest.Upload(filepath.Base(path), must(os.ReadFile(path))).Part())
	}
	ours := func() float64 {
		// A host that already had the image would not write it again.
		host := t.startTroupe(t.dir(), modelURL)
		defer host.Stop()
		send := func(content ...messages.Part) float64 {
			crowd := t.gather(host, 1)
			defer crowd.Close()
			return t.measureTurns(crowd, bench.Load{Turns: 1, Content: content})()
		}
		send(warmUp)
		return send(content...)
	}
	// The files of a batch are all but the same size, so sharp takes the first as often.
	sharp, passes := t.startSharp(paths[0]), len(paths)
	sharp(2)
	cpu := t.interleave(max(7/passes, 3), ours, func() float64 { return sharp(passes) })
	t.ratio(what, "ms CPU", cpu[0], "sharp", cpu[1], target)
}

// startSharp returns a function that has sharp normalise a file, and returns its milliseconds of CPU.
func (t *trial) startSharp(path string) func(passes int) float64 {
	command := exec.CommandContext(t.ctx, "node", filepath.Join(testenv.NodeDir(), "sharp.mjs"), "time", path)
	command.Stderr = os.Stderr
	in, out := must(command.StdinPipe()), must(command.StdoutPipe())
	check(command.Start())
	t.cleanup(func() { _ = command.Wait() })
	return func(passes int) (ms float64) {
		must(fmt.Fprintln(in, passes))
		must(fmt.Fscanln(out, &ms))
		return ms
	}
}

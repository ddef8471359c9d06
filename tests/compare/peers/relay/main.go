// Relay is the floor to measure Troupe against. It appends each message to one file,
// with group commit, and never reads that file.
package main

import (
	"flag"

	"troupe/tests/compare/peers/chat"
)

func main() {
	path := flag.String("log", "relay.log", "the file to append to")
	flag.Parse()
	journal, err := openJournal(*path)
	chat.Check(err)
	chat.Serve(func(prompt chat.Prompt) {
		journal.commit(prompt.Session, prompt.Message)
		go chat.Answer(prompt, func(step func() []byte) []byte {
			message := step()
			journal.commit(prompt.Session, message)
			return message
		})
	})
}

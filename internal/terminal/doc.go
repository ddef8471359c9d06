// Package terminal is the logic of the client commands: [Prompt], [Chat],
// [Sessions] and [Events]. It reaches a host only through its HTTP API.
//
//   - Every write carries an rpcId and is repeated while the host is away, and a
//     stream resumes where it broke, so a restart loses and repeats nothing.
//   - The token in a data folder goes only to the host that runs on that folder.
//   - No text from a model, a user or a host reaches the output with a control
//     character in it, other than a line break or a tab.
package terminal

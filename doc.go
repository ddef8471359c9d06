// Package troupe embeds a host of LLM agent sessions in a Go program.
//
// [Open] a [Host] with its models, tools and commands; create sessions, prompt
// them and subscribe to them; and [Host.Close] it. What a call accepts is synced
// before the call returns, and reaches the model once, whole and in order, through
// crashes too. What it can't take whole, it refuses with a *[messages.Error].
//
// The HTTP API is a thin layer over this package, so both follow the same rules.
package troupe

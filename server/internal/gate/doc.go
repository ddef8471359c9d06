// Package gate is what every protocol of the server shares: accounts, guards, request
// bodies, streams and refusals. A protocol adds its routes with [Handle] and [HandleBody].
//
// Every request passes the same guards, in this order: the connection limit, the
// Host header, the origin, the token or cookie, and its tenant's limits. Only then
// is its body read. A route is closed unless it is registered as public. An end user's
// token may come from any origin, and passes that user's limits first.
//
// Every refusal is a problem document with a code, unless a [Protocol] gives it another
// shape, and quotes little of the request. Nothing that is logged holds content, a token or a query.
//
// Memory is bounded: a body waits for room before it is read, and only behind bodies
// of about its own size. A client that stops sending or reading is dropped. A
// subscriber that was dropped loses nothing, since it resumes from its last seq.
package gate

// Package registry holds what a host offers: models, tools and commands.
//
// A descriptor is copied when it is registered and never changes. Sessions read
// the registry through an [Offer], an unchanging view of one tenant's share, so
// the lists can't change while a session handles an input. A change applies from the
// session's next input on.
package registry

// Package registry holds what a host offers: models, tools and commands.
//
// A descriptor is copied when it is registered and never changes. Sessions read
// the registry through an [Offer], a frozen view of one tenant's share, so one
// decision never sees two lists. A change shows from the next decision on.
package registry

//go:build !linux

package normalise

// releasePages leaves the pages to the collector.
func releasePages([]byte) {}

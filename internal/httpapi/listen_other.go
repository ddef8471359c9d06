//go:build !unix

package httpapi

func withinFileLimit(connections int) int { return connections }

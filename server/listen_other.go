//go:build !unix

package server

func withinFileLimit(connections int) int { return connections }

//go:build !nodecoders

package main

// These add over 10 MB to the binary, which the tag nodecoders saves.
import (
	_ "troupe/attachment/avif"
	_ "troupe/attachment/office"
	_ "troupe/attachment/pdf"
)

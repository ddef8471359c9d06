//go:build !nodecoders && !noheic

package main

// The HEIC decoder is under the LGPL, so the tag noheic leaves it out.
import _ "troupe/attachment/heic"

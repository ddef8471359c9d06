//go:build !unix

package bench

import "math"

func fileLimit() int { return math.MaxInt32 }

package wire

import (
	"net/http"
	"regexp"
	"strings"
	"time"
)

const maxRetryAfter = 24 * time.Hour

// retryAfter returns the wait that a response's headers ask for, or 0.
func retryAfter(header http.Header) time.Duration {
	wait, err := time.ParseDuration(header.Get("Retry-After-Ms") + "ms")
	if err != nil {
		wait, err = time.ParseDuration(header.Get("Retry-After") + "s")
	}
	if err != nil {
		if date, err := http.ParseTime(header.Get("Retry-After")); err == nil {
			wait = time.Until(date)
		}
	}
	return min(max(wait, 0), maxRetryAfter)
}

var (
	// statedWait matches Google's retryDelay, also where a gateway quotes it, and
	// phrases such as "try again in 1m30s" and "retry after 20 seconds".
	statedWait = regexp.MustCompile(`(?i)(?:retryDelay[\\": ]+|(?:try again|retry) (?:in|after) )` +
		`((?:[\d.]+ ?(?:milliseconds?|seconds?|minutes?|hours?|ms|s|m|h) ?)+)\b`)
	shortUnits = strings.NewReplacer(" ", "", "milliseconds", "ms", "millisecond", "ms", "seconds", "s", "second", "s",
		"minutes", "m", "minute", "m", "hours", "h", "hour", "h")
)

// waitIn returns the longest wait that an error's text asks for, or 0.
func waitIn(text []byte) (longest time.Duration) {
	for _, match := range statedWait.FindAllSubmatch(text[:min(len(text), maxErrorBytes)], -1) {
		if wait, err := time.ParseDuration(shortUnits.Replace(strings.ToLower(string(match[1])))); err == nil {
			longest = max(longest, wait)
		}
	}
	return min(longest, maxRetryAfter)
}

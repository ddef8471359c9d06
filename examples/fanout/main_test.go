package main

import (
	"context"
	"fmt"
)

func Example() {
	fmt.Println(run(context.Background(), ""))
	// Unordered output:
	// - Lisbon is worth the trip.
	// - Oslo is worth the trip.
	// - Kyoto is worth the trip.
	// subagent "Lisbon" is idle
	// subagent "Oslo" is idle
	// subagent "Kyoto" is idle
	// <nil>
}

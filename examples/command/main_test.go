package main

import (
	"context"
	"fmt"
)

func Example() {
	fmt.Println(run(context.Background(), ""))
	// Output:
	// error: /compare takes two images, not 1
	// success: Comparing.
	// I am echo, not a language model: I only repeat what I am sent.
	//
	// You said: How do these differ in shape?
	//
	// Image 1 (wide.png): image/png, 64×16 pixels, 83 bytes.
	//
	// Image 2 (tall.png): image/png, 16×64 pixels, 83 bytes.
	// <nil>
}

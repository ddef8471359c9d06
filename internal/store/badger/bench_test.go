package badger

import (
	"testing"

	"troupe/internal/store/storetest"
)

func BenchmarkTurn(b *testing.B) { storetest.Turns(b, newFolder) }

func BenchmarkScale(b *testing.B) { storetest.Scales(b, newFolder) }

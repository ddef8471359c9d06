package metrics

import (
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"
)

func TestEachEndOfATurnHasASeriesFromTheStart(t *testing.T) {
	assert.Equal(t, 6, testutil.CollectAndCount(New().Turns))
}

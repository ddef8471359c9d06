package main

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"troupe/registry"
	"troupe/tests/mock"
)

func TestCheckOffersTheBuiltInTools(t *testing.T) {
	for _, api := range mock.APIs {
		server := mock.New(t, mock.Options{Handler: func(call *mock.Call) {
			for _, tool := range call.Tools {
				if call.Model == "picky" && tool.Name == "create_goal" {
					call.Fail(http.StatusBadRequest, "This schema is not supported.")
				}
			}
			call.Text("OK")
		}})
		require.NoError(t, checkModels(t.Context(), []registry.Model{server.Model("main", api)}))
		require.Error(t, checkModels(t.Context(), []registry.Model{server.Model("picky", api)}))
	}
}

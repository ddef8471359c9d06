package server

import (
	"testing"

	"github.com/stretchr/testify/require"

	"troupe/messages"
)

func TestListSearchesTitlesAndSortsByUpdate(t *testing.T) {
	f := start(t, setup{})
	var ids []string
	for _, title := range []string{"Été one", "other", "two été", "ÉTÉ three"} {
		ids = append(ids, as[messages.Session](f.do("POST /v1/sessions", `{"model":"echo","title":"`+title+`"}`).is(201)).ID)
	}
	f.ask("/v1/sessions/"+ids[0], textBody("news"))
	pages := func(query string) (pages [][]string) {
		for cursor := ""; len(pages) == 0 || cursor != ""; {
			page := as[messages.SessionPage](f.do("GET /v1/sessions?limit=2&"+query+"&cursor="+cursor, "").is(200))
			var titles []string
			for _, session := range page.Sessions {
				titles = append(titles, session.Title)
			}
			pages, cursor = append(pages, titles), page.NextCursor
		}
		return pages
	}
	require.Equal(t, [][]string{{"ÉTÉ three", "two été"}, {"Été one"}}, pages("q=%C3%A9t%C3%A9"))
	require.Equal(t, [][]string{{"Été one", "ÉTÉ three"}, {"two été", "other"}}, pages("order=updated"))
	require.Equal(t, [][]string{{"Été one", "ÉTÉ three"}, {"two été"}}, pages("order=updated&q=%C3%A9t"))
	require.Equal(t, [][]string{nil}, pages("q=none"))
	f.do("GET /v1/sessions?order=size", "").refused(422, messages.RequestInvalid)
	f.do("GET /v1/sessions?q=a&externalId=b", "").refused(422, messages.RequestInvalid)
}

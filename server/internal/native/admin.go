package native

import (
	"context"
	"io"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"troupe"
	"troupe/server/internal/gate"
)

const (
	backupType = "application/octet-stream"
	zipType    = "application/zip"
)

func adminRoutes(g *gate.Gate) {
	binary := &huma.Schema{Type: huma.TypeString, Format: "binary"}
	operation := gate.Handle(g, gate.Route{Pattern: "GET /admin/backup", ID: "backup", Summary: "Get a backup of every tenant's data, as the operator", Access: gate.Operator, Status: http.StatusOK},
		func(c *gate.Call, _ *gate.None) (*gate.None, error) {
			return nil, c.Download(backupType, "troupe.backup", func(ctx context.Context, w io.Writer) error { return g.Host.Backup(ctx, w, nil) })
		})
	gate.DescribeAnswer(operation, http.StatusOK, "", map[string]*huma.Schema{backupType: binary})

	gate.Handle(g, gate.Route{Pattern: "GET /admin/verify", ID: "verify", Summary: "Check every log and image, as the operator", Access: gate.Operator},
		func(c *gate.Call, _ *gate.None) (*gate.Reply[troupe.Report], error) {
			ctx, cancel := c.Lasting()
			defer cancel()
			return gate.Answer(g.Host.Verify(ctx))
		})

	operation = gate.Handle(g, gate.Route{Pattern: "GET /v1/sessions/{id}/export", ID: "export-session", Summary: "Get a session, its descendants and their images as a ZIP archive", Status: http.StatusOK},
		func(c *gate.Call, p *gate.SessionPath) (*gate.None, error) {
			return nil, c.Download(zipType, p.ID+".zip", func(ctx context.Context, w io.Writer) error { return c.Tenant.Export(ctx, w, p.ID) })
		})
	gate.DescribeAnswer(operation, http.StatusOK, "", map[string]*huma.Schema{zipType: binary})
}

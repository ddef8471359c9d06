package server

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"troupe"
	"troupe/messages"
)

const (
	backupType = "application/octet-stream"
	zipType    = "application/zip"
)

type exportParams struct {
	SessionPath
	Tenant string `query:"tenant" doc:"For the operator: whose session it is."`
}

func (s *Server) adminRoutes() {
	binary := &huma.Schema{Type: huma.TypeString, Format: "binary"}
	operation := handle(s, route{pattern: "GET /admin/backup", id: "backup", summary: "Get a backup of every tenant's data, as the operator", access: operator, status: http.StatusOK},
		func(c *call, _ *none) (*none, error) {
			return nil, c.download(backupType, "troupe.backup", func(ctx context.Context, w io.Writer) error { return s.host.Backup(ctx, w, nil) })
		})
	describeAnswer(operation, http.StatusOK, "", map[string]*huma.Schema{backupType: binary})

	handle(s, route{pattern: "GET /admin/verify", id: "verify", summary: "Check every log and image, as the operator", access: operator},
		func(c *call, _ *none) (*reply[troupe.Report], error) {
			ctx, cancel := c.lasting()
			defer cancel()
			return answer(s.host.Verify(ctx))
		})

	operation = handle(s, route{pattern: "GET /v1/sessions/{id}/export", id: "export-session", summary: "Get a session, its descendants and their images as a ZIP archive", status: http.StatusOK},
		func(c *call, p *exportParams) (*none, error) { return nil, c.export(p) })
	describeAnswer(operation, http.StatusOK, "", map[string]*huma.Schema{zipType: binary})
}

func (c *call) export(p *exportParams) error {
	owner := c.tenant
	if p.Tenant != "" && p.Tenant != owner.Name() {
		if owner.Name() != messages.Operator {
			return messages.Errorf(messages.RequestForbidden, "only the operator can export another tenant's session")
		}
		owner = c.server.host.As(p.Tenant)
	}
	return c.download(zipType, p.ID+".zip", func(ctx context.Context, w io.Writer) error { return owner.Export(ctx, w, p.ID) })
}

// download answers with a file of unknown length. If that fails part way, the
// answer is broken off, so that no client takes what it has for the whole.
func (c *call) download(contentType, name string, write func(context.Context, io.Writer) error) error {
	ctx, cancel := c.lasting()
	defer cancel()
	c.Header().Set("Content-Type", contentType)
	c.Header().Set("Content-Disposition", fmt.Sprintf("attachment; filename=%q", name))
	c.Header().Set("X-Accel-Buffering", "no")
	err := write(ctx, c)
	if err == nil {
		return nil
	}
	if c.status == 0 {
		c.Header().Del("Content-Disposition")
		return err
	}
	c.server.config.Log.Warn().Err(err).Str("request", c.id).Str("operation", c.operation).Msg("a download was broken off")
	_ = c.control.SetWriteDeadline(time.Unix(1, 0))
	return nil
}

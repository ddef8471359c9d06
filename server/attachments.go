package server

import (
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"
)

type attachmentParams struct {
	SessionPath
	AttachmentID string `path:"attachmentId" doc:"sha256: and the hash of the bytes."`
	IfNoneMatch  string `header:"If-None-Match"`
}

func (s *Server) attachmentRoutes() {
	operation := handle(s, route{pattern: "GET /v1/sessions/{id}/attachments/{attachmentId}", id: "get-attachment", summary: "Read an image that the session cites", status: http.StatusOK},
		func(c *call, p *attachmentParams) (*none, error) { return nil, c.attachment(p) })
	binary := &huma.Schema{Type: huma.TypeString, Format: "binary"}
	describeAnswer(operation, http.StatusOK, "", map[string]*huma.Schema{"image/png": binary, "image/jpeg": binary})
	describeAnswer(operation, http.StatusNotModified, "", nil)
}

func (c *call) attachment(p *attachmentParams) error {
	etag := `"` + p.AttachmentID + `"`
	if p.IfNoneMatch == "*" || strings.Contains(p.IfNoneMatch, etag) {
		// The session's right to the image is checked, but its bytes are not read.
		if _, err := c.tenant.Cited(c.ctx(), p.ID, p.AttachmentID); err != nil {
			return err
		}
		c.cacheForGood(etag)
		c.WriteHeader(http.StatusNotModified)
		return nil
	}
	ref, data, err := c.tenant.Attachment(c.ctx(), p.ID, p.AttachmentID)
	if err != nil {
		return err
	}
	c.cacheForGood(etag)
	c.Header().Set("Content-Security-Policy", "default-src 'none'; sandbox")
	c.send(http.StatusOK, ref.MediaType, data)
	return nil
}

func (c *call) cacheForGood(etag string) {
	c.Header().Set("ETag", etag)
	c.Header().Set("Cache-Control", "private, max-age=31536000, immutable")
}

package native

import (
	"cmp"
	"mime"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"troupe/server/internal/gate"
)

type attachmentParams struct {
	gate.SessionPath
	AttachmentID string `path:"attachmentId" doc:"sha256: and the hash of the bytes."`
	IfNoneMatch  string `header:"If-None-Match"`
}

func attachmentRoutes(g *gate.Gate) {
	operation := gate.Handle(g, gate.Route{Pattern: "GET /v1/sessions/{id}/attachments/{attachmentId}", ID: "get-attachment", Summary: "Read an image or a file that the session cites", Status: http.StatusOK},
		func(c *gate.Call, p *attachmentParams) (*gate.None, error) { return nil, sendAttachment(c, p) })
	binary := &huma.Schema{Type: huma.TypeString, Format: "binary"}
	gate.DescribeAnswer(operation, http.StatusOK, "", map[string]*huma.Schema{"image/png": binary, "image/jpeg": binary, "*/*": binary})
	gate.DescribeAnswer(operation, http.StatusNotModified, "", nil)
}

func sendAttachment(c *gate.Call, p *attachmentParams) error {
	etag := `"` + p.AttachmentID + `"`
	if p.IfNoneMatch == "*" || strings.Contains(p.IfNoneMatch, etag) {
		// The session's right to the attachment is checked, but its bytes are not read.
		if _, err := c.Caller.Cited(c.Context(), p.ID, p.AttachmentID); err != nil {
			return err
		}
		cacheForever(c, etag)
		c.WriteHeader(http.StatusNotModified)
		return nil
	}
	ref, data, err := c.Caller.Attachment(c.Context(), p.ID, p.AttachmentID)
	if err != nil {
		return err
	}
	cacheForever(c, etag)
	c.Header().Set("Content-Security-Policy", "default-src 'none'; sandbox")
	if ref.IsFile() {
		// A file's bytes are whatever its sender chose, so a browser must save it and not show it.
		c.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": cmp.Or(ref.Name, "file")}))
	}
	c.Send(http.StatusOK, ref.MediaType, data)
	return nil
}

func cacheForever(c *gate.Call, etag string) {
	c.Header().Set("ETag", etag)
	// A browser's cache would outlive its sign-in.
	if !c.HasCookie() && c.User == nil {
		c.Header().Set("Cache-Control", "private, max-age=31536000, immutable")
	}
}

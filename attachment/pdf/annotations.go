package pdf

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/klippa-app/go-pdfium/enums"
	"github.com/klippa-app/go-pdfium/requests"
	"github.com/klippa-app/go-pdfium/responses"

	"troupe/attachment/internal/decode"
)

// writeAnnotations adds what people have typed onto the page, which is no part of its text:
// comments, and the values of a form's fields.
func (p page) writeAnnotations(out *decode.Writer) error {
	count, err := p.pdfium.FPDFPage_GetAnnotCount(&requests.FPDFPage_GetAnnotCount{Page: p.ref})
	if err != nil {
		return err
	}
	hasFields := false
	for i := range count.Count {
		kind, comment := p.annotation(i)
		hasFields = hasFields || kind == enums.FPDF_ANNOT_SUBTYPE_WIDGET
		if comment != "" {
			out.Line("[Comment: " + comment + "]")
		}
	}
	if !hasFields {
		return nil
	}
	form, err := p.pdfium.GetForm(&requests.GetForm{Page: p.ref})
	if err != nil {
		return err
	}
	for _, field := range form.Fields {
		if field.Type != enums.FPDF_FORMFIELD_TYPE_PUSHBUTTON {
			out.Line(fmt.Sprintf("[Field %q: %s]", cmp.Or(field.ToolTip, field.Name), cmp.Or(valueOf(field), "(empty)")))
		}
	}
	return nil
}

// annotation returns nothing for an entry that is not an annotation, which viewers skip too.
func (p page) annotation(index int) (kind enums.FPDF_ANNOTATION_SUBTYPE, comment string) {
	got, err := p.pdfium.FPDFPage_GetAnnot(&requests.FPDFPage_GetAnnot{Page: p.ref, Index: index})
	if err != nil {
		return kind, ""
	}
	defer func() { _, _ = p.pdfium.FPDFPage_CloseAnnot(&requests.FPDFPage_CloseAnnot{Annotation: got.Annotation}) }()
	subtype, err := p.pdfium.FPDFAnnot_GetSubtype(&requests.FPDFAnnot_GetSubtype{Annotation: got.Annotation})
	if err != nil {
		return kind, ""
	}
	kind = subtype.Subtype
	if kind == enums.FPDF_ANNOT_SUBTYPE_LINK || kind == enums.FPDF_ANNOT_SUBTYPE_POPUP || kind == enums.FPDF_ANNOT_SUBTYPE_WIDGET {
		return kind, ""
	}
	contents, err := p.pdfium.FPDFAnnot_GetStringValue(&requests.FPDFAnnot_GetStringValue{Annotation: got.Annotation, Key: "Contents"})
	if err != nil {
		return kind, ""
	}
	return kind, typed(contents.Value)
}

func valueOf(field responses.FormField) string {
	switch {
	case field.Value != nil && *field.Value != "":
		return typed(*field.Value)
	case field.IsChecked == nil:
		return typed(strings.Join(field.Values, ", "))
	case *field.IsChecked:
		return "checked"
	default:
		return "not checked"
	}
}

// typed cleans text whose lines may end in a carriage return alone.
func typed(text string) string {
	return clean(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text))
}

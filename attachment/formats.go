package attachment

import (
	"bytes"
	"mime"
	"slices"
	"strings"

	"github.com/gabriel-vasile/mimetype"

	"troupe/attachment/internal/decode"
	"troupe/attachment/internal/normalise"
	_ "troupe/attachment/internal/raster" // Every host reads BMP and TIFF.
	"troupe/messages"
)

// format is what a file's first bytes say that it is.
type format struct {
	normalise.Kind
	isImage bool
	// decoder names the process that reads it. The host itself reads text and the common images.
	decoder string
}

var (
	textFormat = format{Kind: normalise.Kind{Name: "text", MediaType: "text/plain"}}
	pdfFormat  = format{Kind: normalise.Kind{Name: "PDF", MediaType: "application/pdf"}, decoder: "pdf"}
	// zipFormat may be any archive. Its decoder tells.
	zipFormat = format{Kind: normalise.Kind{Name: "a ZIP archive or an Office file"}, decoder: "office"}

	rareImages = []format{
		{normalise.Kind{Name: "HEIC", MediaType: "image/heic"}, true, "heic"},
		{normalise.Kind{Name: "AVIF", MediaType: "image/avif"}, true, "avif"},
		{normalise.Kind{Name: "BMP", MediaType: "image/bmp"}, true, "bmp"},
		{normalise.Kind{Name: "TIFF", MediaType: "image/tiff"}, true, "tiff"},
	}
)

// imageFormats lists the images that the program can decode.
func imageFormats() (formats []format) {
	for _, kind := range normalise.Kinds() {
		formats = append(formats, format{Kind: kind, isImage: true})
	}
	return append(formats, slices.DeleteFunc(slices.Clone(rareImages), func(f format) bool { return !decode.Has(f.decoder) })...)
}

// documentTypes lists the documents that the program can decode.
func documentTypes() []string {
	types := []string{}
	if decode.Has(pdfFormat.decoder) {
		types = append(types, pdfFormat.MediaType)
	}
	if decode.Has(zipFormat.decoder) {
		const prefix = "application/vnd.openxmlformats-officedocument."
		types = append(types, prefix+"wordprocessingml.document", prefix+"spreadsheetml.sheet", prefix+"presentationml.presentation")
	}
	return types
}

// headBytes is how much of a file decides its format.
const headBytes = 4 << 10

// sniff tells what a file is. Signatures are short enough to begin a line of text, as "BM" begins
// "BMI,age", but every binary format apart from PDF also has a zero byte near its start.
func sniff(data []byte, mayBeText bool, declared string) format {
	head := data[:min(len(data), headBytes)]
	mediaType, charset := parseMediaType(declared)
	detected := mimetype.Detect(head)
	switch {
	case detected.Is(pdfFormat.MediaType) && (mediaType != textFormat.MediaType || charset == "") && (!mayBeText || !onlyMentionsPDF(data)):
		return pdfFormat
	case mayBeText && (!bytes.Contains(head, []byte{0}) || hasUTF16Mark(head)):
		return textFormat
	case bytes.HasPrefix(head, []byte("PK\x03\x04")):
		return zipFormat
	}
	if kind, common := normalise.KindOf(data); common {
		return format{Kind: kind, isImage: true}
	}
	// HEIC has four types, for stills and sequences under two names.
	detectedType := strings.Replace(strings.TrimSuffix(detected.String(), "-sequence"), "heif", "heic", 1)
	if i := slices.IndexFunc(rareImages, func(f format) bool { return f.MediaType == detectedType }); i >= 0 {
		return rareImages[i]
	}
	switch extension := detected.Extension(); {
	case extension == ".txt", mayBeText && extension == "" && (strings.HasPrefix(mediaType, "text/") || charset != "" || isWideLatin(head)):
		return textFormat
	case extension == "":
		return format{Kind: normalise.Kind{Name: "in no known format"}}
	default:
		return format{Kind: normalise.Kind{Name: strings.ToUpper(extension[1:])}}
	}
}

// onlyMentionsPDF reports text that has PDF's signature after its start, where readers accept it too.
func onlyMentionsPDF(data []byte) bool {
	return !bytes.HasPrefix(bytes.TrimLeft(data, "\ufeff \t\r\n"), []byte("%PDF-")) && firstUnreadable(data, false) < 0
}

// isWideLatin reports whether zero bytes are all that keeps head from looking like text.
// It only chooses the wording of a refusal.
func isWideLatin(head []byte) bool {
	return mimetype.Detect(bytes.ReplaceAll(head, []byte{0}, nil)).Extension() != ""
}

// parseMediaType returns what it can read of a media type.
func parseMediaType(declared string) (mediaType, charset string) {
	mediaType, parameters, _ := mime.ParseMediaType(declared)
	// The web's table reads this label as windows-1252, which would garble the UTF-8 that it is often put on.
	if strings.TrimPrefix(strings.ToLower(parameters["charset"]), "us-") == "ascii" {
		return mediaType, "utf-8"
	}
	return mediaType, parameters["charset"]
}

// compoundSignature begins the files of Office before 2007, and later ones that have a password.
const compoundSignature = "\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"

// compoundStreams tells such files apart by the name of a stream.
var compoundStreams = []struct {
	name    string
	reason  messages.Reason
	problem string
}{
	{"EncryptedPackage", messages.FileEncrypted, "needs a password; save a copy without one, and send that"},
	{"__properties_version1.0", messages.UnsupportedFileType, "is an Outlook message; save it as text or PDF"},
	{"PowerPoint Document", messages.UnsupportedFileType, "is PPT, PowerPoint's old format; save it as PPTX"},
	{"WordDocument", messages.UnsupportedFileType, "is DOC, Word's old format; save it as DOCX"},
	{"Workbook", messages.UnsupportedFileType, "is XLS, Excel's old format; save it as XLSX"},
}

// checkReadable refuses a file that is no image, unless it is text or the program has its decoder.
func (m member) checkReadable(data []byte) error {
	switch {
	case m.format == textFormat || decode.Has(m.format.decoder):
		return nil
	case m.format.decoder != "":
		return m.refuse(messages.UnsupportedFileType, "is %s, and this host is built without the package troupe/attachment/%s; send its text",
			m.format.Name, m.format.decoder)
	case bytes.HasPrefix(data, []byte(compoundSignature)):
		for _, stream := range compoundStreams {
			// The names are in UTF-16.
			if bytes.Contains(data, []byte(strings.Join(strings.Split(stream.name, ""), "\x00"))) {
				return m.refuse(stream.reason, "%s", stream.problem)
			}
		}
	}
	return m.refuse(messages.UnsupportedFileType, "is %s; send text, an image, PDF, DOCX, XLSX or PPTX", m.format.Name)
}

package office

import (
	"cmp"
	"encoding/xml"
	"errors"
	"io"
	"strconv"
	"strings"
)

// maxDepth bounds the nesting of elements, and so the recursion of all that walks them.
const maxDepth = 256

// node is an element. Its names have no namespace, which makes the strict and the
// transitional formats alike. A nil node is an element that is not there.
type node struct {
	name     string
	attrs    []xml.Attr
	text     string
	children []*node
}

// parse reads to the end, so that the archive checks the part's checksum. The root is never nil.
func parse(reader io.Reader) (*node, error) {
	document := new(node)
	open := []*node{document}
	for decoder := xml.NewDecoder(reader); ; {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) && len(document.children) > 0 {
			return document.children[0], nil
		}
		if err != nil {
			return new(node), err
		}
		parent := open[len(open)-1]
		switch token := token.(type) {
		case xml.StartElement:
			if len(open) > maxDepth {
				return new(node), errors.New("its elements are nested too deeply")
			}
			child := &node{name: token.Name.Local, attrs: token.Attr}
			parent.children, open = append(parent.children, child), append(open, child)
		case xml.EndElement:
			open = open[:len(open)-1]
		case xml.CharData:
			if len(parent.children) == 0 {
				parent.text += string(token)
			}
		}
	}
}

func attr(attrs []xml.Attr, name string) string {
	for _, a := range attrs {
		if a.Name.Local == name {
			return a.Value
		}
	}
	return ""
}

func (n *node) attr(name string) string {
	if n == nil {
		return ""
	}
	return attr(n.attrs, name)
}

// linkID returns the attribute that names one of the part's links. An element may have a plain id too.
func (n *node) linkID() string {
	for _, a := range n.attrs {
		if a.Name.Local == "id" && strings.HasSuffix(a.Name.Space, "relationships") {
			return a.Value
		}
	}
	return ""
}

// at follows the first child of each name.
func (n *node) at(names ...string) *node {
	for _, name := range names {
		n = cmp.Or(n.named(name)...)
	}
	return n
}

// named returns the children with a name.
func (n *node) named(name string) (found []*node) {
	if n == nil {
		return nil
	}
	for _, child := range n.children {
		if child.name == name {
			found = append(found, child)
		}
	}
	return found
}

// value returns the val attribute at a path, as which Word states every property.
func (n *node) value(names ...string) string { return n.at(names...).attr("val") }

// content returns the children. Of several forms of the same content, it has one.
func (n *node) content() []*node {
	switch {
	case n == nil:
		return nil
	case n.name == "AlternateContent":
		return n.children[:min(len(n.children), 1)]
	default:
		return n.children
	}
}

// find returns the outermost descendants with a name, in order.
func (n *node) find(name string) (found []*node) {
	for _, child := range n.content() {
		if child.name == name {
			found = append(found, child)
		} else {
			found = append(found, child.find(name)...)
		}
	}
	return found
}

// joined returns the text of the descendants with a name.
func (n *node) joined(name, separator string) string {
	var texts []string
	for _, found := range n.find(name) {
		texts = append(texts, found.text)
	}
	return strings.Join(texts, separator)
}

// number reads a count or an index, which is 0 if it is anything else, and at most limit.
func number(text string, limit int) int {
	n, _ := strconv.Atoi(text)
	return min(max(n, 0), limit)
}

func isTrue(text string) bool { return text == "1" || text == "true" || text == "on" }

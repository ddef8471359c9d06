package markdown

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/html"

	"troupe/internal/testenv"
)

func TestRender(t *testing.T) {
	const away = ` rel="noreferrer noopener" target="_blank"`
	for source, want := range map[string]string{
		"**a** `b` ~~c~~\nd":                 "<p><strong>a</strong> <code>b</code> <del>c</del><br>d</p>",
		"```go\na < b\n```":                  `<pre><code class="language-go">a &lt; b</code></pre>`,
		"```\"><b>\nx\n```":                  "<pre><code>x</code></pre>",
		"- [x] done":                         `<ul><li><input checked="" disabled="" type="checkbox"> done</li></ul>`,
		"a|b\n-|-:\n1|2":                     `<table><thead><tr><th>a</th><th align="right">b</th></tr></thead><tbody><tr><td>1</td><td align="right">2</td></tr></tbody></table>`,
		"<script>alert(1)</script>":          "<p>&lt;script&gt;alert(1)&lt;/script&gt;</p>",
		"a <img src=x onerror=f()> b":        "<p>a &lt;img src=x onerror=f()&gt; b</p>",
		"[a](https://example.com/?x=1&y)":    `<p><a href="https://example.com/?x=1&amp;y"` + away + `>a</a></p>`,
		"see https://example.com":            `<p>see <a href="https://example.com"` + away + `>https://example.com</a></p>`,
		"[a](javascript:alert(1))":           "<p>a (javascript:alert(1))</p>",
		"[a](JaVa&#83;cript:f)":              "<p>a (JaVaScript:f)</p>",
		"<javascript:alert(1)>":              "<p>javascript:alert(1)</p>",
		"[a](/v1/backup) [b](//example.com)": "<p>a (/v1/backup) b (//example.com)</p>",
		"![cat](https://example.com/c.png)":  `<p><a href="https://example.com/c.png"` + away + `>cat</a></p>`,
		"![](https://example.com/c.png)":     `<p><a href="https://example.com/c.png"` + away + `>https://example.com/c.png</a></p>`,
		"![x](data:image/png;base64,AAAA)":   "<p>x (data:image/png;base64,AAAA)</p>",
	} {
		assert.Equal(t, want, strings.ReplaceAll(Render(source), "\n", ""), source)
	}
}

func TestTextIsNotChanged(t *testing.T) {
	const link = `<a href="https://example.com/a" rel="noreferrer noopener" target="_blank">https://example.com/a</a>`
	for source, want := range map[string]string{
		"3~5天，费用100~200元":                   "<p>3~5天，费用100~200元</p>",
		"5~10 and 20~30, ~~~x~~~":           "<p>5~10 and 20~30, ~~~x~~~</p>",
		"**优点：**速度快，**缺点：**3个":              "<p><strong>优点：</strong>速度快，<strong>缺点：</strong>3个</p>",
		"这是**“重点”**内容，**好**。":               "<p>这是<strong>“重点”</strong>内容，<strong>好</strong>。</p>",
		"见https://example.com/a即可":          "<p>见" + link + "即可</p>",
		"（https://example.com/a）":           "<p>（" + link + "）</p>",
		"xhttps://example.com 见https: 无":    "<p>xhttps://example.com 见https: 无</p>",
		`so \(a*b*c\) and \[x_1 < y_1\]`:    `<p>so \(a*b*c\) and \[x_1 &lt; y_1\]</p>`,
		`$a*b*c\,d$ or $$\{a\}$$`:           `<p>$a*b*c\,d$ or $$\{a\}$$</p>`,
		"$5 is **less** than $6, **$7**/$8": "<p>$5 is <strong>less</strong> than $6, <strong>$7</strong>/$8</p>",
		"so\n\\[\na*b*c \\\\\n=\n\\]\n*d*":  `<p>so</p><pre><code>\[a*b*c \\=\]</code></pre><p><em>d</em></p>`,
		"a|\n-|\n1<br>2<BR/>3":              "<table><thead><tr><th>a</th></tr></thead><tbody><tr><td>1<br>2<br>3</td></tr></tbody></table>",
		"the <br> tag":                      "<p>the &lt;br&gt; tag</p>",
	} {
		assert.Equal(t, want, strings.ReplaceAll(Render(source), "\n", ""), source)
	}
}

const reply = "## Plan\n\nFirst **read** the `config` (see [the docs](https://example.com/docs)), then _try_ it.\n\n" +
	"1. One\n   - nested\n2. Two\n\n```go\nfunc f(a []int) *int { return &a[0] }\n```\n\n| a | b |\n|---|---|\n| 1 | 2 |\n\n"

var ordinary = map[string]string{
	"replies":   strings.Repeat(reply, 1000),
	"code":      "```\n" + strings.Repeat("a[i] = *p | f(x) < y\n", 10_000),
	"table":     "a|b|c|d\n-|-|-|-\n" + strings.Repeat("`one`|**two**|3|\n", 2000),
	"list":      strings.Repeat("- **item** and [link](https://example.com)\n", 5000),
	"paragraph": strings.Repeat("A sentence of some length, with **one** word (or two) marked. ", 60),
}

// hostile returns texts of about n bytes, in shapes that can take a parser quadratic time or space.
func hostile(n int) map[string]string {
	times := func(piece string) string { return strings.Repeat(piece, n/len(piece)) }
	var ticks, definitions strings.Builder
	for i := 1; ticks.Len() < n; i++ {
		ticks.WriteString("e" + strings.Repeat("`", i))
	}
	for i := 0; definitions.Len() < n; i++ {
		fmt.Fprintf(&definitions, "[%d]: u\n", i)
	}
	return map[string]string{
		"quotes": times(">"), "lists": times("- ") + "a", "open links": times("[a]("), "angle links": times("[a](<"),
		"brackets": times("[") + times("]"), "images": times("![[]()"), "emphasis": times("*a_ "), "closers": "a**b" + times("c* "),
		"tildes": times("~~a* "), "formulas": times(`\(a`), "autolinks": times("<a"), "addresses": times("a_"), "backticks": ticks.String(), "definitions": definitions.String(),
		"table":      times("a|") + "\n" + times("-|") + "\n" + times("a\n"),
		"references": "[a]: https://" + times("a") + "\n\n" + times("[a]\n\n"),
	}
}

func TestLongOrdinaryTextIsRendered(t *testing.T) {
	for name, source := range ordinary {
		assert.NotEmpty(t, Render(source), name)
	}
}

func TestHostileTextIsNotRendered(t *testing.T) {
	if testenv.Race {
		t.Skip("it has one goroutine, and takes a minute under the race detector")
	}
	for name, source := range hostile(256 << 10) {
		assert.Zero(t, len(Render(source)), name)
	}
}

func FuzzRender(f *testing.F) {
	for _, seed := range []string{reply, "[![a](b)](javascript:c 'd')", "<a href=x>", "[a]: <j>\n\n![a]"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, source string) {
		document, err := html.Parse(strings.NewReader(Render(source)))
		require.NoError(t, err)
		for node := range document.Descendants() {
			for _, attribute := range node.Attr {
				require.Contains(t, []string{"href", "rel", "target", "class", "align", "start", "type", "checked", "disabled"}, attribute.Key)
				if attribute.Key == "href" {
					require.Regexp(t, `^(https?|mailto):`, attribute.Val)
				}
			}
		}
	})
}

// BenchmarkRender shows, in MB/s, that no text costs much more per byte than an ordinary one.
func BenchmarkRender(b *testing.B) {
	for group, sources := range map[string]map[string]string{"ordinary": ordinary, "hostile-1K": hostile(1 << 10), "hostile-256K": hostile(256 << 10)} {
		for name, source := range sources {
			b.Run(group+"/"+name, func(b *testing.B) {
				b.SetBytes(int64(len(source)))
				for b.Loop() {
					Render(source)
				}
			})
		}
	}
}

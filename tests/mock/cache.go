package mock

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"troupe/internal/provider/wire"
	"troupe/messages"
)

// The figures of Anthropic's prompt cache. The least length is that of most of its models.
const (
	maxBreakpoints = 4
	lookBack       = 20
	minCached      = 1024
)

var lifetimes = map[string]time.Duration{"": 5 * time.Minute, "5m": 5 * time.Minute, "1h": time.Hour}

// Bill counts input tokens by their price.
type Bill struct{ Plain, Written, WrittenForAnHour, Read int }

// Missed is the input that was not read from the cache.
func (b Bill) Missed() int { return b.Plain + b.Written + b.WrittenForAnHour }

// Cost is the number of plain tokens that would cost as much.
func (b Bill) Cost() float64 {
	return float64(b.Plain) + 1.25*float64(b.Written) + 2*float64(b.WrittenForAnHour) + 0.1*float64(b.Read)
}

// prefix is a request up to the end of one of its blocks.
type prefix struct {
	digest string
	tokens int
	// lifetime is 0 unless the block is a breakpoint.
	lifetime time.Duration
}

// prefixesOf reads a request in the order of the cache: tools, system prompt, messages. A setting
// counts from the first part that it invalidates.
func prefixesOf(r *Request, body *messagesRequest) (all []prefix) {
	last := prefix{digest: body.Model}
	add := func(mark *cacheControl, tokens int, content ...string) {
		last = prefix{digest: digest(append(content, last.digest)...), tokens: last.tokens + tokens}
		if mark != nil {
			last.lifetime = lifetimes[mark.TTL]
		}
		all = append(all, last)
	}
	addBlocks := func(role messages.Role, content list[messagesBlock]) {
		for _, block := range blocksOf(content) {
			tokens, text := block.measure()
			add(block.CacheControl, tokens, string(role), text)
		}
	}
	for _, tool := range body.Tools {
		add(tool.CacheControl, (len(tool.Name)+len(tool.Description)+len(tool.InputSchema))/4, tool.Name, tool.Description, string(tool.InputSchema))
	}
	// An output schema adds to the system prompt.
	last.digest += string(body.Others["output_config"])
	addBlocks("system", body.System)
	last.digest += fmt.Sprint(string(body.Others["tool_choice"]), string(wire.Marshal(body.Thinking)), len(r.Images()) > 0)
	for _, message := range body.Messages {
		addBlocks(message.Role, message.Content)
	}
	return all
}

// measure returns a block's size, and all of it but its mark.
func (b messagesBlock) measure() (tokens int, content string) {
	size := len(b.Text) + len(b.Name) + len(b.Input)
	content = digest(b.Type, b.Text, b.Source.Data, b.ID, b.Name, string(b.Input), b.ToolUseID, fmt.Sprint(b.IsError), b.Signature, b.Data)
	if b.Thinking != nil {
		size += len(*b.Thinking)
	}
	if part, _ := b.part(); part.Image != nil {
		tokens = part.Image.Width * part.Image.Height / 750
	}
	if b.Content != nil {
		for _, inner := range blocksOf(*b.Content) {
			more, text := inner.measure()
			tokens, content = tokens+more, content+text
		}
	}
	return tokens + size/4, content
}

// checkBreakpoints applies the rules on a request's marks.
func checkBreakpoints(body *messagesRequest) error {
	var marks []*cacheControl
	for _, tool := range body.Tools {
		marks = append(marks, tool.CacheControl)
	}
	blocks := slices.Clone(body.System.items)
	for _, message := range body.Messages {
		blocks = append(blocks, message.Content.items...)
	}
	for _, block := range blocks {
		marks = append(marks, block.CacheControl)
	}
	marks = slices.DeleteFunc(marks, func(mark *cacheControl) bool { return mark == nil })
	for i, mark := range marks {
		switch {
		case i >= maxBreakpoints:
			return errors.New("at most 4 blocks may have cache_control")
		case mark.Type != "ephemeral" || lifetimes[mark.TTL] == 0:
			return errors.New("cache_control must be ephemeral, with a ttl of 5m or 1h")
		case i > 0 && lifetimes[mark.TTL] > lifetimes[marks[i-1].TTL]:
			return errors.New("a cache_control with a longer ttl must come before one with a shorter")
		}
	}
	return nil
}

// cache is Anthropic's prompt cache. Its clock moves only when a test moves it.
type cache struct {
	mu      sync.Mutex
	now     time.Duration
	entries map[string]entry
	total   Bill
}

type entry struct{ used, lifetime time.Duration }

// read bills a request. It hits the longest prefix that an earlier request wrote, if that ends
// within the look-back of one of its own breakpoints. Only the entry that is hit lives longer for it.
func (c *cache) read(prefixes []prefix) (bill Bill) {
	c.mu.Lock()
	defer c.mu.Unlock()
	reach := 0
	for _, p := range slices.Backward(prefixes) {
		if p.lifetime > 0 {
			reach = lookBack
		}
		if e := c.entries[p.digest]; reach > 0 && c.now < e.used+e.lifetime {
			bill.Read, c.entries[p.digest] = p.tokens, entry{c.now, e.lifetime}
			break
		}
		reach--
	}
	covered := bill.Read
	for _, p := range prefixes {
		switch {
		case !p.cacheable() || p.tokens <= covered:
			continue
		case p.lifetime == time.Hour:
			bill.WrittenForAnHour += p.tokens - covered
		default:
			bill.Written += p.tokens - covered
		}
		covered = p.tokens
	}
	bill.Plain = prefixes[len(prefixes)-1].tokens - covered
	c.total = Bill{c.total.Plain + bill.Plain, c.total.Written + bill.Written, c.total.WrittenForAnHour + bill.WrittenForAnHour, c.total.Read + bill.Read}
	return bill
}

func (p prefix) cacheable() bool { return p.lifetime > 0 && p.tokens >= minCached }

// write is called when a reply begins, so requests that are made together all miss.
func (c *cache) write(prefixes []prefix) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range prefixes {
		if p.cacheable() {
			c.entries[p.digest] = entry{c.now, p.lifetime}
		}
	}
}

// Billed sums the bills of all requests, on a server that has [Options.Cache].
func (s *Server) Billed() Bill {
	s.cache.mu.Lock()
	defer s.cache.mu.Unlock()
	return s.cache.total
}

// AgeCache lets time pass for the cache.
func (s *Server) AgeCache(by time.Duration) {
	s.cache.mu.Lock()
	defer s.cache.mu.Unlock()
	s.cache.now += by
}

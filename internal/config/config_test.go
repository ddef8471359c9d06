package config

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"

	"troupe"
	"troupe/actors/session"
	"troupe/internal/testenv"
	"troupe/mcp"
	"troupe/messages"
	"troupe/provider"
	"troupe/registry"
	"troupe/server"
	"troupe/tests/mock"
)

func getenv(name string) string {
	return map[string]string{
		"MAIN_API_KEY": "secret-key", "GATEWAY_KEY": "secret-gate", "ACME_TOKEN": " secret-acme\r\n",
		"HOOK_SECRET": "whsec_YSBzZWNyZXQgZm9yIHRlc3Rz",
		"BROKEN_KEY":  "secret\nbroken", "MISTRAL_API_KEY": "secret-mistral",
	}[name]
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}

// load reads text as the file troupe.toml in the working folder.
func load(t *testing.T, text string) (*Config, error) {
	t.Helper()
	t.Chdir(t.TempDir())
	require.NoError(t, os.WriteFile("troupe.toml", []byte(text), 0o600))
	return Source{Path: "troupe.toml", Getenv: getenv}.Load()
}

// loadPlain leaves out the providers, which can't be compared.
func loadPlain(t *testing.T, text string) *Config {
	t.Helper()
	config, err := load(t, text)
	require.NoError(t, err)
	for i := range config.Host.Models {
		config.Host.Models[i].Provider = nil
	}
	return config
}

func TestEveryKeyTakesEffect(t *testing.T) {
	require.Equal(t, &Config{
		Host: troupe.Options{
			Models: []registry.Model{
				{ModelInfo: messages.ModelInfo{Name: "small", Origin: "anthropic:127.0.0.1:8081:small-1", Images: new(false), MaxImages: 100, MaxImageBytes: 20 << 20,
					Price: &messages.Price{Input: 3, Cached: new(0.3), CacheWrite: new(3.75), Output: 15}},
					Service: registry.Service{Provider: "anthropic", Model: "small-1"}},
				{ModelInfo: messages.ModelInfo{Name: "modèle", Origin: "openai:127.0.0.1:8080/v1:large-2", Images: new(true), ContextWindow: 128000, MaxImages: 8, MaxImageBytes: 5 << 20},
					Service: registry.Service{Provider: "deepseek", Model: "large-2"}},
			},
			DefaultModel: "modèle",
			Webhooks:     []registry.Webhook{{Name: "app", URL: "http://127.0.0.1:8083/hooks", Secret: getenv("HOOK_SECRET"), Tenant: "acme", Events: []string{"turn/end"}}},
			Agents: []messages.Agent{{
				Name: "lead", Description: "Leads.", System: "You lead.", Model: "small", AllowedTools: []string{"files__*"}, VisibleTools: []string{"files__read"}, Subagents: []string{"lead@1"},
				OutputSchema: []byte(`{"required":["a"],"type":"object"}`), MaxSteps: 4, QuestionTimeoutSeconds: 60,
				Tools: []messages.ToolSpec{{Name: "pick", Description: "Picks.", InputSchema: []byte(`{"type":"object","properties":{}}`), ReadOnly: true, Ask: true}},
			}},
			Limits: session.Limits{
				MaxTextBytes: 65536, MaxInbox: 7, MaxSteps: 8, MaxParallelTools: 2, MaxRetries: -1, RetryDelay: time.Second, RetryFor: 2 * time.Hour,
				MaxGoalRounds: 9, MaxDepth: 1, MaxChildren: 10, TokenBudget: 1_000_000,
			},
			ImageLimits: messages.ImageLimits{
				MediaTypes: []string{"image/png"}, MaxImages: 4, MaxImageBytes: 1 << 20, MaxMessageBytes: 2_000_000, MaxPixels: 4_000_000, MaxDimension: 3000,
			},
			FileLimits:    messages.FileLimits{MaxFiles: 5, MaxFileBytes: 2 << 20, MaxDecodeSeconds: 30},
			NoAttachments: true, CollectAfter: 2 * time.Hour, PassivateAfter: time.Millisecond, EraseWithin: 6 * time.Hour,
			MaxLive: 100, MaxLiveBytes: 3 << 30, MaxModelCalls: 11, MaxSubscribers: 12, UserMaxTurns: 2,
		},
		MCP: map[string]mcp.Config{
			"files": {
				Command: []string{"server-filesystem", "/srv/données"}, Dir: "work", Env: map[string]string{"MODE": "safe", "GATEWAY_KEY": "secret-gate"},
				Headers: map[string]string{}, Approve: "allow", ApproveTools: map[string]string{"write_file": "ask-user"}, Parallel: true, Timeout: 45 * time.Second,
			},
			"search": {
				URL: "http://127.0.0.1:8082/mcp", Env: map[string]string{},
				Headers: map[string]string{"Authorization": "Bearer secret-key", "X-Team": "blue", "X-Gateway-Key": "secret-gate"},
			},
		},
		HTTP: server.Config{
			AllowedHosts: []string{"troupe.example.com"}, ReadTimeout: 4 * time.Second, WriteTimeout: 5 * time.Second,
			MaxConnections: 500, MaxUploadBytes: 64 << 20, MaxAnswerBytes: 32 << 20, UserMaxRequests: 7, UserRequestsPerSecond: 3,
		},
		Accounts: []server.Account{{Tenant: "acme", Token: "secret-acme", RequestsPerSecond: 5, MaxRequests: 30}},
		Grants:   map[string]registry.Grant{"acme": {Models: []string{"small"}, ToolGroups: []string{"files"}, Agents: []string{"lead"}, MaxTurns: 3, MaxStorage: 2 << 30, DailyUSD: 200, UserDailyUSD: 0.5}},
		Listen:   "127.0.0.1:9000", MetricsListen: "127.0.0.1:9001", Drain: 90 * time.Second,
		LogLevel: zerolog.DebugLevel, LogFormat: "text",
	}, loadPlain(t, read(t, "testdata/every-key.toml")))
}

func TestModelKeysReachTheService(t *testing.T) {
	service := mock.New(t, mock.Options{Handler: mock.Chunks(1), Key: "secret-key"})
	config, err := load(t, service.TOML("main", mock.OpenAI)+`
		api_key_env = "MAIN_API_KEY"
		max_tokens = 77
		reasoning_effort = "low"
		extra_body = { temperature = 0.25 }
		omit_body = ["stream_options"]`)
	require.NoError(t, err)
	require.NoError(t, provider.Check(context.Background(), config.Host.Models[0]))
	body := string(service.Requests()[0].Body)
	assert.Regexp(t, `tokens":77`, body)
	assert.Contains(t, body, `"reasoning_effort":"low"`)
	assert.Contains(t, body, `"temperature":0.25`)
	assert.NotContains(t, body, "stream_options")
}

func TestADailyLimitThatCouldNotWorkIsRefused(t *testing.T) {
	const model, tenant = "[models.m]\napi = 'openai'\nmodel = 'm'\nbase_url = 'http://127.0.0.1:1'\n", "\n[tenants.acme]\ntoken_env = 'ACME_TOKEN'\n"
	const price = "price = { input = 1, output = 2 }"
	for text, want := range map[string]string{
		tenant + "daily_usd = 5":                             "its model m has no price",
		tenant + "user_daily_usd = 5":                        "its model m has no price",
		price + tenant + "daily_usd = 0":                     "must be above 0",
		price + tenant + "daily_usd = 1e-12":                 "from a billionth",
		price + tenant + "daily_usd = inf":                   "to a billion",
		price + tenant + "daily_usd = nan":                   "a number of dollars",
		price + tenant + "daily_usd = 1\nuser_daily_usd = 2": "more than the whole tenant's",
		"price = { input = 1 }":                              "needs both input and output",
		"price = { input = -1, output = 1 }":                 "not negative",
		"price = { input = inf, output = 1 }":                "each must be from 0",
	} {
		_, err := load(t, model+text)
		assert.ErrorContains(t, err, want, text)
	}
}

func TestAWebhookThatCouldNotWorkIsRefused(t *testing.T) {
	const url, secret = "url = 'http://127.0.0.1:1'\n", "secret_env = 'HOOK_SECRET'\n"
	for text, want := range map[string]string{
		secret:                              "needs an http or https url",
		url:                                 "needs either secret_env or secret_file",
		url + "secret_env = 'MAIN_API_KEY'": "whsec_ and at least 16 bytes",
		url + "secret_file = 'missing'":     "secret_file can't be used",
		url + secret + "tenant = 'acme'":    "choose from: operator",
		url + secret + "events = []":        "has no events",
		url + secret + "events = ['assistant/delta']":      "choose from: run/end",
		url + secret + "[webhooks.'a,b']\n" + url + secret: "needs a name",
	} {
		_, err := load(t, "[webhooks.app]\n"+text)
		require.ErrorContains(t, err, want, text)
		assert.NotContains(t, err.Error(), "secret-key")
	}
}

func TestDefaultsAreSafe(t *testing.T) {
	config := loadPlain(t, "[tenants.acme]\ntoken_env = 'ACME_TOKEN'")
	assert.Equal(t, "127.0.0.1:7411", config.Listen)
	assert.Equal(t, "echo", config.Host.DefaultModel)
	assert.Equal(t, registry.Grant{ToolGroups: []string{}, MaxTurns: 256}, config.Grants["acme"])
	assert.Equal(t, []server.Account{{Tenant: "acme", Token: "secret-acme", RequestsPerSecond: 100, MaxRequests: 2048}}, config.Accounts)
}

func TestModelFlag(t *testing.T) {
	for _, c := range []struct {
		path, flag string
		models     int
	}{{"", "mistral/small", 1}, {"", "echo", 1}, {"testdata/every-key.toml", "small", 2}, {"testdata/every-key.toml", "mistral/small", 3}} {
		config, err := Source{Path: c.path, Model: c.flag, Getenv: getenv}.Load()
		require.NoError(t, err)
		assert.Equal(t, c.flag, config.Host.DefaultModel)
		assert.Len(t, config.Host.Models, c.models)
	}
	_, err := Source{Model: "openai/any", Getenv: getenv}.Load()
	assert.ErrorContains(t, err, "OPENAI_API_KEY")
}

func TestFaultsNameLineAndKey(t *testing.T) {
	const model = "[models.m]\napi = 'openai'\nmodel = 'x'\n"
	const tenant = "[tenants.a]\ntoken_env = 'ACME_TOKEN'\n"
	for text, want := range map[string]string{
		"\n[session]\nmax_inbox = 1\nmax_steps = 1":     "2: session is not a setting; choose from: default_model, models,",
		"[sessions]\nMax_Inbox = 1":                     "2: sessions.Max_Inbox is not a setting",
		model + "api_key = 'secret-pasted'":             "4: models.m.api_key is not a setting",
		"models = { m = { api = 'openai', mode = 1 } }": "1: models.m.mode is not a setting",
		"\"log \" = {}":                                 `1: "log " is not a setting`,

		"[sessions]\npassivate_after = 30":            `2: sessions.passivate_after must be a duration above 0, such as "500ms"`,
		"[sessions]\npassivate_after = '-1s'":         "2: sessions.passivate_after must be a duration",
		"[sessions]\npassivate_after = true":          "2: sessions.passivate_after must be a duration",
		"[sessions]\n\nmax_inbox = 0":                 "3: sessions.max_inbox must be a whole number above 0",
		"[sessions]\nmax_inbox = -2":                  "2: sessions.max_inbox must be a whole number above 0",
		"[sessions]\nmax_inbox = 1.5":                 "2: sessions.max_inbox must be a whole number above 0",
		"[sessions]\nmax_inbox = '010'":               "2: sessions.max_inbox must be a whole number above 0",
		"[sessions]\nmax_inbox.a = 1":                 "2: sessions.max_inbox must be a whole number above 0",
		"[attachments]\nmax_image_bytes = '1,5 MB'":   "2: attachments.max_image_bytes must be a size",
		"[attachments]\nmax_image_bytes = 1.5":        "2: attachments.max_image_bytes must be a size",
		"[attachments]\nmax_image_bytes = -1":         "2: attachments.max_image_bytes must be a size",
		"[attachments]\nmax_image_bytes = 9000000000": "2: attachments.max_image_bytes must be a size",
		model + "images = 'yes'":                      "4: models.m.images must be true or false",
		"[mcp.f]\ncommand = 'npx server'":             "2: mcp.f.command must be a list of texts",
		"[mcp.f]\ncommand = ['x']\nenv = { N = 1 }":   "3: mcp.f.env.N must be text in quotes",
		"[models]\napi = 'openai'":                    "2: models.api must be a table",
		"[[sessions]]":                                "1: sessions must be a table",

		"\n[models.m]\napi = 'openai'":                       "2: models.m.model is missing",
		model + "base_url = 'localhost:80'":                  "4: models.m.base_url must be an http or https URL",
		model + "api_key_env = 'UNSET_KEY'":                  "4: models.m.api_key_env names the environment variable UNSET_KEY, which is not set",
		model + "api_key_env = 'secret-pasted'":              "4: models.m.api_key_env names no environment variable",
		model + "api_key_env = 'BROKEN_KEY'":                 "4: models.m.api_key_env holds a line break",
		"default_model = 'n'\n" + model:                      `1: default_model has "n"; choose from: m`,
		"[mcp.f]\ncommand = ['x']\napprove = 'yes'":          `3: mcp.f.approve is "yes"`,
		"[mcp.f]\ncommand = ['x']\napprove = { a = 'yes' }":  `3: mcp.f.approve has "yes" for "a"`,
		"[mcp.f]\ncommand = ['x']\napprove = { a = true }":   `3: mcp.f.approve must be "ask", "ask-user", "allow", or a table`,
		"[mcp.f]\ncommand = ['x']\ntoken_env = 'ACME_TOKEN'": "3: mcp.f.token_env goes with url",
		"[sessions]\nmax_text_bytes = '5 MiB'":               "2: sessions.max_text_bytes can be at most 4.0 MiB",
		"[sessions]\nmax_retries = -1":                       "2: sessions.max_retries is negative",
		"[attachments]\nmedia_types = ['png']":               `2: attachments.media_types has "png"; choose from: image/png`,
		"[attachments]\nmedia_types = []":                    "2: attachments.media_types is empty",
		"[server]\nlisten = '7411'":                          `2: server.listen has "7411"; write HOST:PORT`,
		"[server]\nallowed_hosts = ['https://a.b']":          "2: server.allowed_hosts has",
		"[server]\ntls_cert = 'c.pem'":                       "2: server.tls_cert needs tls_key",
		"[server]\ntls_cert = 'c'\ntls_key = 'k'":            "2: server.tls_cert and tls_key can't be used: open c",
		"[log]\nlevel = 'loud'":                              `2: log.level has "loud"`,

		"[tenants.operator]\ntoken_env = 'ACME_TOKEN'": "1: tenants.operator has a name that is reserved",
		"[tenants.'a b']\ntoken_env = 'ACME_TOKEN'":    `1: tenants."a b" needs a name of up to 64`,
		"[tenants.a]":                           "1: tenants.a needs either token_env or token_file",
		"[tenants.a]\ntoken_file = 'gone'":      "2: tenants.a.token_file can't be used: open gone",
		"[tenants.a]\ntoken_env = 'BROKEN_KEY'": "2: tenants.a.token_env can't be used: BROKEN_KEY must hold one token",
		tenant + "models = ['n']":               `3: tenants.a.models has "n"; choose from: echo`,
		tenant + "agents = ['b']\n[agents.b]\nsubagents = ['c']\n[agents.c]": `3: tenants.a.agents has b, but not its subagent "c"`,
		"[agents.b]\nsubagents = ['c']":                                      `2: agents.b.subagents has "c"; choose from: b`,
		"[agents.b]\nsystem_file = 'gone'":                                   "2: agents.b.system_file can't be read",
		"[agents.b]\noutput_schema = '{'":                                    "2: agents.b.output_schema is not valid JSON",
		"[agents.b]\noutput_schema = { type = 'int' }":                       `2: agents.b.output_schema can't be used: type can't be "int"`,
		"[[agents.b.tools]]\nnam = 'x'":                                      "2: agents.b.tools.nam is not a setting",
		tenant + "models = []":                                               "3: tenants.a.models is empty",
		tenant + "mcp = ['f']":                                               `3: tenants.a.mcp has "f", but the file sets up none`,
		tenant + "[tenants.b]\ntoken_env = 'ACME_TOKEN'":                     "4: tenants.b.token_env gives the same token as the tenant a",
	} {
		t.Run(want, func(t *testing.T) {
			_, err := load(t, text)
			require.ErrorContains(t, err, "troupe.toml:"+want)
			assert.NotContains(t, err.Error(), "\n", "one fault gets one error")
			assert.NotContains(t, err.Error(), "secret")
		})
	}
}

func TestApproveIsOnePolicyOrATable(t *testing.T) {
	for text, want := range map[string]mcp.Config{
		"approve = 'allow'":               {Approve: mcp.Allow},
		"approve = { read = 'allow' }":    {ApproveTools: map[string]string{"read": mcp.Allow}},
		"[mcp.f.approve]\nread = 'allow'": {ApproveTools: map[string]string{"read": mcp.Allow}},
	} {
		config, err := load(t, "[mcp.f]\ncommand = ['x']\n"+text)
		require.NoError(t, err, text)
		assert.Equal(t, want.Approve, config.MCP["f"].Approve, text)
		assert.Equal(t, want.ApproveTools, config.MCP["f"].ApproveTools, text)
	}
}

func TestAllFaultsComeAtOnce(t *testing.T) {
	_, err := load(t, "[log]\nformat = 'xml'\n[sessions]\nmax_retries = -1")
	require.Error(t, err)
	assert.Regexp(t, `^troupe.toml:2: log.format .*\ntroupe.toml:4: sessions.max_retries `, err.Error())
}

func encode(t *testing.T, e encoding.Encoding, text string) string {
	t.Helper()
	encoded, err := e.NewEncoder().String(text)
	require.NoError(t, err)
	return encoded
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	clean := read(t, "testdata/every-key.toml")
	windows := strings.ReplaceAll(clean, "\n", "\r\n")
	want := loadPlain(t, clean)
	for name, text := range map[string]string{
		"CRLF":          windows,
		"BOM":           "\uFEFF" + windows,
		"UTF-16LE":      encode(t, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), windows),
		"UTF-16BE":      encode(t, unicode.UTF16(unicode.BigEndian, unicode.UseBOM), clean),
		"spaces":        strings.ReplaceAll(clean, "\n", " \t\n  "),
		"no last line":  strings.TrimSpace(clean),
		"padded values": regexp.MustCompile(`(?m)^(\w+) = "(.*)"$`).ReplaceAllString(clean, `$1 = " $2 "`),
		"split accents": strings.Replace(clean, "modèle", "mode\u0300le", 1),
	} {
		t.Run(name, func(t *testing.T) { assert.Equal(t, want, loadPlain(t, text)) })
	}

	for text, want := range map[string]string{
		encode(t, charmap.Windows1252, clean):                                    `:1: .*save the file as UTF-8`,
		encode(t, unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), clean): `:1: .*save the file as UTF-8`,
		strings.ReplaceAll(clean, "\n", "\r"):                                    `:1: .*not CR alone`,
		"[log]\nlevel = “debug”":                                                 `:2: .*straight quotes`,
		"[log]\nlevel\u00a0= 'debug'":                                            `:2: .*no-break space`,
		"[mcp.f]\r\ndir = \"C:\\Users\\me\"\r\n":                                 `:2: .*single quotes`,
		"[sessions]\npassivate_after = 30s":                                      `:2: .*go in quotes`,
		"[log]\nlevel = 'info'\nlevel = 'warn'":                                  `:3: .*level.*already defined`,
	} {
		t.Run(want, func(t *testing.T) {
			_, err := load(t, text)
			require.Error(t, err)
			assert.Regexp(t, want, err.Error())
		})
	}
}

func TestOperatorToken(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, TokenFile)
	token := func(env string) (string, error) { return OperatorToken(dir, func(string) string { return env }) }

	given, err := token("given\n")
	require.NoError(t, err)
	assert.Equal(t, "given", given)
	assert.NoFileExists(t, path)

	made, err := token("")
	require.NoError(t, err)
	assert.Equal(t, made+"\n", read(t, path))
	assert.GreaterOrEqual(t, len(made), 26)
	if info, _ := os.Stat(path); runtime.GOOS != "windows" {
		assert.EqualValues(t, 0o600, info.Mode().Perm())
	}

	require.NoError(t, os.WriteFile(path, []byte(encode(t, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), "typed\r\n")), 0o600))
	typed, err := token("")
	require.NoError(t, err)
	assert.Equal(t, "typed", typed)

	require.NoError(t, os.WriteFile(path, []byte("\n"), 0o600))
	_, err = token("")
	assert.ErrorContains(t, err, "holds no token")
}

func TestManualHasEveryKey(t *testing.T) {
	manual := read(t, filepath.Join(testenv.Root(), "docs", "configuration.md")) + read(t, filepath.Join(testenv.Root(), "docs", "cluster.md"))
	var check func(reflect.Type)
	check = func(table reflect.Type) {
		for field := range table.Fields() {
			switch inner := field.Type; {
			case inner.Kind() == reflect.Struct:
				check(inner)
			case (inner.Kind() == reflect.Map || inner.Kind() == reflect.Pointer) && inner.Elem().Kind() == reflect.Struct:
				check(inner.Elem())
			default:
				assert.True(t, strings.Contains(manual, "`"+field.Tag.Get("toml")+"`"), "%s.%s", table.Name(), field.Name)
			}
		}
	}
	check(reflect.TypeFor[file]())
}

func FuzzDecode(f *testing.F) {
	sample, err := os.ReadFile("testdata/every-key.toml")
	require.NoError(f, err)
	for table := range bytes.SplitSeq(sample, []byte("\n\n")) {
		f.Add(table)
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		d := newDocument("troupe.toml", text)
		d.decode(new(file))
		for _, problem := range d.problems {
			require.Positive(t, problem.Line)
		}
	})
}

package config

// file is the layout of a config file. docs/configuration.md describes each key.
type file struct {
	DefaultModel string                  `toml:"default_model"`
	Models       map[string]modelTable   `toml:"models"`
	MCP          map[string]mcpTable     `toml:"mcp"`
	Agents       map[string]agentTable   `toml:"agents"`
	Tenants      map[string]tenantTable  `toml:"tenants"`
	Webhooks     map[string]webhookTable `toml:"webhooks"`
	Sessions     sessionsTable           `toml:"sessions"`
	Attachments  attachmentsTable        `toml:"attachments"`
	Limits       limitsTable             `toml:"limits"`
	Server       serverTable             `toml:"server"`
	Cluster      *clusterTable           `toml:"cluster"`
	Log          logTable                `toml:"log"`
}

type modelTable struct {
	API             string            `toml:"api"`
	BaseURL         string            `toml:"base_url"`
	Model           string            `toml:"model"`
	APIKeyEnv       string            `toml:"api_key_env"`
	Images          *bool             `toml:"images"`
	ContextWindow   count             `toml:"context_window"`
	MaxImages       count             `toml:"max_images"`
	MaxImageBytes   size              `toml:"max_image_bytes"`
	MaxTokens       count             `toml:"max_tokens"`
	ReasoningEffort string            `toml:"reasoning_effort"`
	Profile         string            `toml:"profile"`
	Headers         map[string]string `toml:"headers"`
	HeadersEnv      map[string]string `toml:"headers_env"`
	ExtraBody       map[string]any    `toml:"extra_body"`
	OmitBody        []string          `toml:"omit_body"`
	StallTimeout    duration          `toml:"stall_timeout"`
	CacheTTL        duration          `toml:"cache_ttl"`
	Fallback        []string          `toml:"fallback"`
	Price           *priceTable       `toml:"price"`
}

type priceTable struct {
	Input      *dollars `toml:"input"`
	Cached     *dollars `toml:"cached"`
	CacheWrite *dollars `toml:"cache_write"`
	Output     *dollars `toml:"output"`
}

type mcpTable struct {
	Command    []string          `toml:"command"`
	Dir        string            `toml:"dir"`
	Env        map[string]string `toml:"env"`
	PassEnv    []string          `toml:"pass_env"`
	URL        string            `toml:"url"`
	Headers    map[string]string `toml:"headers"`
	HeadersEnv map[string]string `toml:"headers_env"`
	TokenEnv   string            `toml:"token_env"`
	Approve    policies          `toml:"approve"`
	Parallel   bool              `toml:"parallel"`
	Timeout    duration          `toml:"timeout"`
}

type agentTable struct {
	Description            string            `toml:"description"`
	System                 string            `toml:"system"`
	SystemFile             string            `toml:"system_file"`
	Model                  string            `toml:"model"`
	Tools                  []clientToolTable `toml:"tools"`
	AllowedTools           []string          `toml:"allowed_tools"`
	VisibleTools           []string          `toml:"visible_tools"`
	Subagents              []string          `toml:"subagents"`
	OutputSchema           schema            `toml:"output_schema"`
	MaxSteps               count             `toml:"max_steps"`
	QuestionTimeoutSeconds count             `toml:"question_timeout_seconds"`
}

type clientToolTable struct {
	Name        string `toml:"name"`
	Description string `toml:"description"`
	InputSchema schema `toml:"input_schema"`
	ReadOnly    bool   `toml:"read_only"`
	Ask         bool   `toml:"ask"`
	UserRuns    bool   `toml:"user_runs"`
}

type tenantTable struct {
	TokenEnv          string    `toml:"token_env"`
	TokenFile         string    `toml:"token_file"`
	Models            *[]string `toml:"models"`
	MCP               []string  `toml:"mcp"`
	Agents            []string  `toml:"agents"`
	MaxTurns          count     `toml:"max_turns"`
	MaxStorage        largeSize `toml:"max_storage"`
	DailyUSD          *dollars  `toml:"daily_usd"`
	UserDailyUSD      *dollars  `toml:"user_daily_usd"`
	MaxRequests       count     `toml:"max_requests"`
	RequestsPerSecond count     `toml:"requests_per_second"`
}

type webhookTable struct {
	URL        string    `toml:"url"`
	SecretEnv  string    `toml:"secret_env"`
	SecretFile string    `toml:"secret_file"`
	Tenant     string    `toml:"tenant"`
	Events     *[]string `toml:"events"`
}

type sessionsTable struct {
	PassivateAfter   duration `toml:"passivate_after"`
	Retention        duration `toml:"retention"`
	EraseWithin      duration `toml:"erase_within"`
	TokenBudget      count    `toml:"token_budget"`
	MaxTextBytes     size     `toml:"max_text_bytes"`
	MaxInbox         count    `toml:"max_inbox"`
	MaxSteps         count    `toml:"max_steps"`
	MaxParallelTools count    `toml:"max_parallel_tools"`
	MaxRetries       *int     `toml:"max_retries"`
	RetryDelay       duration `toml:"retry_delay"`
	RetryFor         duration `toml:"retry_for"`
	MaxGoalRounds    count    `toml:"max_goal_rounds"`
	MaxDepth         count    `toml:"max_depth"`
	MaxChildren      count    `toml:"max_children"`
}

type attachmentsTable struct {
	Enabled          *bool     `toml:"enabled"`
	CollectAfter     duration  `toml:"collect_after"`
	MediaTypes       *[]string `toml:"media_types"`
	MaxImages        count     `toml:"max_images"`
	MaxImageBytes    size      `toml:"max_image_bytes"`
	MaxMessageBytes  size      `toml:"max_message_bytes"`
	MaxPixels        count     `toml:"max_pixels"`
	MaxDimension     count     `toml:"max_dimension"`
	MaxFiles         count     `toml:"max_files"`
	MaxFileBytes     size      `toml:"max_file_bytes"`
	MaxDecodeSeconds count     `toml:"max_decode_seconds"`
}

type limitsTable struct {
	MaxLive        count     `toml:"max_live"`
	MaxLiveBytes   largeSize `toml:"max_live_bytes"`
	MaxModelCalls  count     `toml:"max_model_calls"`
	MaxSubscribers count     `toml:"max_subscribers"`
	MaxConnections count     `toml:"max_connections"`
	MaxAnswerBytes size      `toml:"max_answer_bytes"`
	MaxUploadBytes size      `toml:"max_upload_bytes"`

	UserMaxTurns          count `toml:"user_max_turns"`
	UserMaxRequests       count `toml:"user_max_requests"`
	UserRequestsPerSecond count `toml:"user_requests_per_second"`
}

type serverTable struct {
	Listen        string   `toml:"listen"`
	MetricsListen string   `toml:"metrics_listen"`
	AllowedHosts  []string `toml:"allowed_hosts"`
	TLSCert       string   `toml:"tls_cert"`
	TLSKey        string   `toml:"tls_key"`
	Drain         duration `toml:"drain"`
	ReadTimeout   duration `toml:"read_timeout"`
	WriteTimeout  duration `toml:"write_timeout"`
}

type logTable struct {
	Level  string `toml:"level"`
	Format string `toml:"format"`
}

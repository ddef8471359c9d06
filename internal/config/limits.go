package config

import (
	"cmp"
	"time"

	"github.com/dustin/go-humanize"

	"troupe/actors/session"
	"troupe/attachment"
	"troupe/messages"
)

var mediaTypes = []string{"image/png", "image/jpeg", "image/webp", "image/gif", "image/heic", "image/avif", "image/bmp", "image/tiff"}

func (l *loader) sessions() {
	table, k := l.file.Sessions, key{"sessions"}
	limits := session.Limits{
		MaxTextBytes:     int(table.MaxTextBytes),
		MaxInbox:         int(table.MaxInbox),
		MaxSteps:         int(table.MaxSteps),
		MaxParallelTools: int(table.MaxParallelTools),
		RetryDelay:       time.Duration(table.RetryDelay),
		RetryFor:         time.Duration(table.RetryFor),
		MaxGoalRounds:    int(table.MaxGoalRounds),
		MaxDepth:         int(table.MaxDepth),
		MaxChildren:      int(table.MaxChildren),
		TokenBudget:      int64(table.TokenBudget),
	}
	if most := limits.WithDefaults().MaxTextBytes; limits.MaxTextBytes > most {
		l.fail(k.at("max_text_bytes"), "can be at most %s", humanize.IBytes(uint64(most)))
	}
	if retries := table.MaxRetries; retries != nil {
		if *retries < 0 {
			l.fail(k.at("max_retries"), "is negative; write 0 for no retries")
		}
		limits.MaxRetries = cmp.Or(*retries, -1)
	}
	l.config.Host.Limits, l.config.Host.PassivateAfter = limits, time.Duration(table.PassivateAfter)
	l.config.Host.Retention = time.Duration(table.Retention)
	l.config.Host.EraseWithin = time.Duration(table.EraseWithin)
}

func (l *loader) attachments() {
	table, host := l.file.Attachments, &l.config.Host
	host.NoAttachments = table.Enabled != nil && !*table.Enabled
	host.CollectAfter = time.Duration(table.CollectAfter)
	host.ImageLimits = messages.ImageLimits{
		MaxImages:       int(table.MaxImages),
		MaxImageBytes:   int(table.MaxImageBytes),
		MaxMessageBytes: int(table.MaxMessageBytes),
		MaxPixels:       int(table.MaxPixels),
		MaxDimension:    int(table.MaxDimension),
	}
	host.FileLimits = messages.FileLimits{MaxFiles: int(table.MaxFiles), MaxFileBytes: int(table.MaxFileBytes), MaxDecodeSeconds: int(table.MaxDecodeSeconds)}
	if table.MaxFileBytes > attachment.MaxFileBytes {
		l.fail(key{"attachments", "max_file_bytes"}, "can be at most %s", humanize.IBytes(attachment.MaxFileBytes))
	}
	if k := (key{"attachments", "media_types"}); table.MediaTypes != nil {
		if host.ImageLimits.MediaTypes = l.chooseEach(k, *table.MediaTypes, mediaTypes); len(*table.MediaTypes) == 0 {
			l.fail(k, "is empty; to take no images, write enabled = false")
		}
	}
}

func (l *loader) limits() {
	table, c := l.file.Limits, &l.config
	c.Host.MaxLive = int(table.MaxLive)
	c.Host.MaxLiveBytes = int64(table.MaxLiveBytes)
	c.Host.MaxModelCalls = int(table.MaxModelCalls)
	c.Host.MaxSubscribers = int(table.MaxSubscribers)
	c.HTTP.MaxConnections = int(table.MaxConnections)
	c.HTTP.MaxAnswerBytes = int64(table.MaxAnswerBytes)
	c.HTTP.MaxUploadBytes = int64(table.MaxUploadBytes)
	c.Host.UserMaxTurns = int(table.UserMaxTurns)
	c.HTTP.UserMaxRequests = int(table.UserMaxRequests)
	c.HTTP.UserRequestsPerSecond = int(table.UserRequestsPerSecond)
}

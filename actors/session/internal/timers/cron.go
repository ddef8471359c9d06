package timers

import (
	"errors"
	"fmt"
	"path"
	"strings"
	"time"

	// A host without a zone database of its own, such as a bare container, uses this one.
	_ "time/tzdata"

	"github.com/robfig/cron/v3"
)

const (
	maxExpression = 256
	allHours      = 1<<24 - 1
)

// schedule is a cron expression in a time zone.
type schedule struct {
	spec *cron.SpecSchedule
	zone *time.Location
}

func parseSchedule(expression, zoneName string) (schedule, error) {
	spec, err := parseExpression(expression)
	if err != nil {
		return schedule{}, fmt.Errorf(`the cron expression %.80q is not valid: %w; it takes five fields, as in "30 9 * * mon-fri"`, expression, err)
	}
	zone, err := time.LoadLocation(zoneName)
	// "Local" and the odd spellings of a path would mean something else on another machine.
	if err != nil || zone == time.Local || zoneName != "" && path.Clean(zoneName) != zoneName {
		return schedule{}, fmt.Errorf(`the timezone %.80q is not known; give an IANA name, such as "Europe/Paris"`, zoneName)
	}
	return schedule{spec, zone}, nil
}

func parseExpression(expression string) (*cron.SpecSchedule, error) {
	switch {
	case len(expression) > maxExpression:
		return nil, fmt.Errorf("it is longer than %d bytes", maxExpression)
	case strings.Contains(expression, "="):
		return nil, errors.New(`a zone goes in "timezone"`)
	}
	parsed, err := cron.ParseStandard(strings.TrimSpace(expression))
	if err != nil {
		return nil, err
	}
	spec, hasFields := parsed.(*cron.SpecSchedule)
	if !hasFields || spec.Minute == 0 || spec.Hour == 0 {
		return nil, errors.New("it names no time of day")
	}
	return spec, nil
}

// next returns the first firing later than after, or the zero time if there is none.
//
// The library alone would lose a time of day that the clocks skip, and fire twice at one that
// they repeat. So it is asked about one offset from UTC at a time, and the changes are handled
// here. An expression that matches every hour goes by the time that has really passed.
func (s schedule) next(after time.Time) time.Time {
	byClock := s.spec.Hour&allHours != allHours
	for period := after.In(s.zone); ; {
		start, end := period.ZoneBounds()
		if !end.IsZero() && !end.After(period) {
			// On the last day of a leap year, ZoneBounds can give an end that has passed.
			end = period.Add(24 * time.Hour)
		}
		if repeatEnd := start.Add(-clockChange(start)); byClock && after.Before(repeatEnd) {
			after = repeatEnd.Add(-time.Second)
		}
		_, offset := period.Zone()
		at := s.spec.Next(after.In(time.FixedZone("", offset)))
		switch {
		case at.IsZero() || end.IsZero() || at.Before(end):
			return at.UTC()
		case byClock && at.Before(end.Add(clockChange(end))):
			return end.UTC()
		}
		period, after = end, end.Add(-time.Second)
	}
}

// clockChange returns how far the clocks go forward at a moment in their zone.
func clockChange(at time.Time) time.Duration {
	_, before := at.Add(-time.Second).Zone()
	_, after := at.Zone()
	return time.Duration(after-before) * time.Second
}

package timers

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestCronAcrossChangesOfTheClocks(t *testing.T) {
	for _, c := range []struct {
		name, expression, zone string
		// times holds the start, and then each firing.
		times []string
	}{
		{"a skipped time fires at the change", "30 2 * * *", "America/New_York",
			[]string{"2027-03-13T02:00:00-05:00", "2027-03-13T02:30:00-05:00", "2027-03-14T03:00:00-04:00", "2027-03-15T02:30:00-04:00"}},
		{"a repeated time fires once", "30 1 * * *", "America/New_York",
			[]string{"2027-11-06T12:00:00-04:00", "2027-11-07T01:30:00-04:00", "2027-11-08T01:30:00-05:00"}},
		{"a timer set in the repeated hour waits a day", "30 1 * * *", "America/New_York",
			[]string{"2027-11-07T01:10:00-05:00", "2027-11-08T01:30:00-05:00"}},
		{"nine stays nine in spring", "0 9 * * *", "Europe/Paris",
			[]string{"2027-03-27T00:00:00+01:00", "2027-03-27T09:00:00+01:00", "2027-03-28T09:00:00+02:00"}},
		{"hourly has a shorter day", "15 * * * *", "Europe/Paris",
			[]string{"2027-03-28T01:00:00+01:00", "2027-03-28T01:15:00+01:00", "2027-03-28T03:15:00+02:00"}},
		{"hourly has a longer day", "@hourly", "Europe/Paris",
			[]string{"2027-10-31T01:30:00+02:00", "2027-10-31T02:00:00+02:00", "2027-10-31T02:00:00+01:00", "2027-10-31T03:00:00+01:00"}},
		{"a skipped midnight", "@daily", "America/Sao_Paulo",
			[]string{"2018-11-03T12:00:00-03:00", "2018-11-04T01:00:00-02:00", "2018-11-05T00:00:00-02:00"}},
		{"the last day of a leap year", "0 12 * * *", "Europe/Paris",
			[]string{"2040-12-30T13:00:00+01:00", "2040-12-31T12:00:00+01:00", "2041-01-01T12:00:00+01:00"}},
		{"leap days", "0 0 29 2 *", "", []string{"2027-01-01T00:00:00Z", "2028-02-29T00:00:00Z", "2032-02-29T00:00:00Z"}},
	} {
		times, err := parseSchedule(c.expression, c.zone)
		require.NoError(t, err)
		at, err := time.Parse(time.RFC3339, c.times[0])
		require.NoError(t, err)
		for _, want := range c.times[1:] {
			at = times.next(at)
			assert.Equal(t, want, at.In(times.zone).Format(time.RFC3339), c.name)
		}
	}
}

// Lord Howe changes by half an hour, Santiago and Havana at midnight, and Dublin's summer is its standard time.
func TestADailyTimerFiresOnceOnEveryDay(t *testing.T) {
	for _, zone := range []string{"America/New_York", "Europe/Dublin", "Australia/Lord_Howe", "America/Santiago", "America/Havana", "Africa/Casablanca", "Asia/Kolkata"} {
		for _, expression := range []string{"0 0 * * *", "30 0 * * *", "0 1 * * *", "45 1 * * *", "0 2 * * *", "15 2 * * *", "0 3 * * *", "30 23 * * *"} {
			times, err := parseSchedule(expression, zone)
			require.NoError(t, err)
			at := time.Date(2027, time.December, 31, 23, 59, 0, 0, times.zone)
			for day := range 2 * 366 {
				at = times.next(at)
				want := time.Date(2028, time.January, 1+day, 0, 0, 0, 0, time.UTC).Format(time.DateOnly)
				require.Equal(t, want, at.In(times.zone).Format(time.DateOnly), "%s in %s", expression, zone)
			}
		}
	}
}

func TestABadScheduleIsNamed(t *testing.T) {
	for _, expression := range []string{"* * * *", "* * * * * *", "61 * * * *", "*/0 * * * *", ", * * * *", "@every 1s", "@often", "TZ=UTC", " "} {
		_, err := parseSchedule(expression, "")
		assert.ErrorContains(t, err, `the cron expression "`+expression+`"`)
	}
	for _, zone := range []string{"Mars/Olympus", "Local", "Europe", "Europe//Paris", "../UTC", "+01:00"} {
		_, err := parseSchedule("@daily", zone)
		assert.ErrorContains(t, err, `the timezone "`+zone+`"`)
	}
}

package loader

import (
	"time"

	"example.com/millrace/agent/internal/javatime"
)

// formatDate gives the value of ${date:pattern}.
func formatDate(pattern string, now time.Time) (string, error) {
	formatter, err := javatime.NewFormatter(pattern, javatime.SimpleDateFormat)
	if err != nil {
		return "", err
	}
	return formatter.Format(now), nil
}

package cli

import (
	"context"
	"fmt"
	"log/slog"
	"math"
	"strings"
	"time"

	"example.com/millrace/agent/internal/logqueue"
)

// log4jLevels are the levels that -Dflume.root.logger may name.
var log4jLevels = map[string]slog.Level{
	"ALL": slog.LevelDebug, "TRACE": slog.LevelDebug, "DEBUG": slog.LevelDebug, "INFO": slog.LevelInfo,
	"WARN": slog.LevelWarn, "ERROR": slog.LevelError, "FATAL": slog.LevelError, "OFF": math.MaxInt,
}

// openLog makes a log in the current format of stderr.
func (e *env) openLog() {
	e.log, e.logQueue = logqueue.Wrap(slog.New(e.stderr.Handler(&e.logLevel)))
	if e.setsDefaultLog {
		slog.SetLogLoggerLevel(slog.LevelWarn)
		slog.SetDefault(e.log)
	}
}

// setLogLevel takes a setting such as "INFO,console".
func (e *env) setLogLevel(setting string) {
	name, _, _ := strings.Cut(setting, ",")
	name = strings.ToUpper(strings.TrimSpace(name))
	level, known := log4jLevels[name]
	if !known && name != "" {
		e.log.Warn("flume.root.logger has no valid log level, so the level stays INFO; want DEBUG, INFO, WARN, ERROR or OFF")
	}
	e.logLevel.Set(level)
}

// setLogFormat takes the value of --log-format. It must come before any use of the log.
func (e *env) setLogFormat(format string) error {
	switch strings.ToLower(format) {
	case "text":
	case "json":
		e.stderr.UseJSON()
		e.openLog()
		e.logsFailure = true
	default:
		return usagef("--log-format is %q: want text or json", format)
	}
	return nil
}

// printFailure prints one line of the error that ends the command.
func (e *env) printFailure(line string) {
	if e.logsFailure {
		_ = e.log.Handler().Handle(context.Background(), slog.NewRecord(time.Now(), slog.LevelError, line, 0)) // the queue never fails
	} else {
		fmt.Fprintln(e.stderr, line)
	}
}

// Package loggers tests sloghandler with the real log, slog, zap and zerolog: the
// events that their records become, and the last lines of programs that die.
package loggers

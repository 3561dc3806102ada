package loggers_test

import (
	"errors"
	"io"
	"testing"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"example.com/millrace/event"
	"example.com/millrace/producer"
	"example.com/millrace/sloghandler"
	"example.com/millrace/testserver"
)

func zapJSON() zapcore.Encoder { return zapcore.NewJSONEncoder(zap.NewProductionEncoderConfig()) }
func zapConsole() zapcore.Encoder {
	return zapcore.NewConsoleEncoder(zap.NewDevelopmentEncoderConfig())
}

func newZap(encoder zapcore.Encoder, w zapcore.WriteSyncer) *zap.Logger {
	return zap.New(zapcore.NewCore(encoder, w, zap.DebugLevel), zap.AddCaller(), zap.AddStacktrace(zap.WarnLevel))
}

func newZerolog(console bool, w io.Writer) zerolog.Logger {
	if console {
		w = zerolog.ConsoleWriter{Out: w}
	}
	return zerolog.New(w).With().Timestamp().Logger()
}

// record returns the events that write makes, and their levels.
func record(t *testing.T, write func(*sloghandler.Writer)) (events []event.Event, levels []string) {
	t.Helper()
	agent := testserver.New(t)
	p := newProducer(t, agent, producer.Config{})
	write(sloghandler.NewWriter(p, &sloghandler.WriterOptions{Fallback: io.Discard}))
	require.NoError(t, p.Flush(t.Context()))
	for _, e := range agent.Events() {
		levels = append(levels, e.Headers.Map()[sloghandler.LevelHeader])
	}
	return agent.Events(), levels
}

func TestEachZapRecordIsOneEventWithItsLevel(t *testing.T) {
	colored := zap.NewDevelopmentEncoderConfig()
	colored.EncodeLevel, colored.EncodeTime = zapcore.CapitalColorLevelEncoder, zapcore.TimeEncoderOfLayout("Jan _2 15:04:05")
	for name, encoder := range map[string]zapcore.Encoder{
		"production JSON":     zapJSON(),
		"development JSON":    zapcore.NewJSONEncoder(zap.NewDevelopmentEncoderConfig()),
		"production console":  zapcore.NewConsoleEncoder(zap.NewProductionEncoderConfig()),
		"development console": zapConsole(),
		"colored console":     zapcore.NewConsoleEncoder(colored),
	} {
		for suffix, buffered := range map[string]bool{"": false, ", buffered": true} {
			t.Run(name+suffix, func(t *testing.T) {
				events, levels := record(t, func(w *sloghandler.Writer) {
					var out zapcore.WriteSyncer = w
					if buffered {
						buffer := &zapcore.BufferedWriteSyncer{WS: w}
						defer buffer.Stop() //nolint:errcheck // record flushes, and checks that
						out = buffer
					}
					logger := newZap(encoder, out)
					logger.Debug("m")
					logger.Info("two\nlines", zap.String("level", "fatal"))
					logger.Warn("m")
					logger.Error("m", zap.Error(errors.New("e")))
					logger.DPanic("m")
				})
				require.Equal(t, []string{"DEBUG", "INFO", "WARN", "ERROR", "DPANIC"}, levels)
				require.Contains(t, string(events[3].Body), "testing.tRunner", "the end of the stack trace")
			})
		}
	}
}

func TestEachZerologRecordIsOneEventWithItsLevel(t *testing.T) {
	for name, newLogger := range map[string]func(io.Writer) zerolog.Logger{
		"JSON":    func(w io.Writer) zerolog.Logger { return newZerolog(false, w) },
		"console": func(w io.Writer) zerolog.Logger { return newZerolog(true, w) },
		"console without color or time": func(w io.Writer) zerolog.Logger {
			return zerolog.New(zerolog.ConsoleWriter{Out: w, NoColor: true})
		},
	} {
		t.Run(name, func(t *testing.T) {
			events, levels := record(t, func(w *sloghandler.Writer) {
				logger := newLogger(w)
				logger.Trace().Msg("m")
				logger.Debug().Send()
				logger.Info().Msg("m")
				logger.Warn().Msg("m")
				logger.Error().Msg("failed\nmain.main()\n\t/src/main.go:10")
				logger.WithLevel(zerolog.FatalLevel).Msg("m")
				logger.Log().Msg("no level")
			})
			require.Equal(t, []string{"TRACE", "DEBUG", "INFO", "WARN", "ERROR", "FATAL", ""}, levels)
			require.Contains(t, string(events[4].Body), "/src/main.go:10")
		})
	}
}

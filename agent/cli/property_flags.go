package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"strings"

	"github.com/spf13/pflag"

	"example.com/millrace/agent/component"
	"example.com/millrace/config"
)

// propertyFlags are the two ways to give any key.
type propertyFlags struct {
	file  string
	pairs []string
}

func (f *propertyFlags) declare(flags *pflag.FlagSet, kind string) {
	flags.StringVarP(&f.file, "properties", "P", "", "read "+kind+" keys from a .properties `FILE`, the place for passwords")
	flags.StringArrayVar(&f.pairs, "set", nil, "set a "+kind+" key, as `KEY=VALUE`, over the file's; may be repeated")
}

// load reads the file, then applies what other flags imply, then --set.
func (f *propertyFlags) load(log *slog.Logger, implied config.Properties) (*properties, error) {
	p := &properties{values: config.Properties{}, origins: map[string]string{}}
	if f.file != "" {
		file, err := parseProperties(f.file, log)
		if err != nil {
			return nil, err
		}
		p.values = file.Properties()
		for _, entry := range file.Entries {
			p.origins[foldKey(entry.Key)] = fmt.Sprintf("%s:%d", f.file, entry.Line)
		}
	}
	for key, value := range implied {
		p.set(key, value)
	}
	for i, pair := range f.pairs {
		key, value, ok := cutPair(pair)
		if !ok { // the text is not repeated, since it may be a password
			return nil, usagef("--set flag number %d is malformed: want KEY=VALUE", i+1)
		}
		p.set(key, value)
	}
	return p, nil
}

// parseProperties reads a file that a flag names, and logs its warnings.
func parseProperties(path string, log *slog.Logger) (*config.File, error) {
	file, err := config.ParseFile(path)
	if err != nil {
		return nil, usageError{err}
	}
	for _, warning := range file.Warnings {
		log.Warn(path + ": " + warning.String())
	}
	return file, nil
}

func cutPair(pair string) (key, value string, ok bool) {
	key, value, ok = strings.Cut(pair, "=")
	key = strings.TrimSpace(key)
	return key, value, ok && key != ""
}

// properties are settings that remember which line of a file each came from.
type properties struct {
	values  config.Properties
	origins map[string]string // "file:line", by folded key
}

func foldKey(key string) string { return strings.ToLower(strings.TrimSpace(key)) }

// set replaces every spelling of key.
func (p *properties) set(key, value string) {
	maps.DeleteFunc(p.values, func(other, _ string) bool { return foldKey(other) == foldKey(key) })
	delete(p.origins, foldKey(key))
	p.values[key] = value
}

// explain turns err into a usage error, and prefixes each invalid property in it with
// its file and line.
func (p *properties) explain(err error) error {
	var errs []error
	for _, err := range component.Faults(err) {
		if wrong, ok := errors.AsType[*config.ConfigError](err); ok && p.origins[foldKey(wrong.Key)] != "" {
			err = fmt.Errorf("%s: %w", p.origins[foldKey(wrong.Key)], err)
		}
		errs = append(errs, err)
	}
	return usageError{errors.Join(errs...)}
}

// logger returns a logger that adds the file and line to a record about a key.
func (p *properties) logger(log *slog.Logger) *slog.Logger {
	return slog.New(originHandler{log.Handler(), p.origins})
}

type originHandler struct {
	slog.Handler
	origins map[string]string
}

func (h originHandler) Handle(ctx context.Context, record slog.Record) error {
	located := record.Clone()
	for attr := range record.Attrs {
		if origin, ok := h.origins[foldKey(attr.Value.String())]; ok && attr.Key == "key" {
			located.AddAttrs(slog.String("at", origin))
		}
	}
	return h.Handler.Handle(ctx, located)
}

package loader

import (
	"path/filepath"
	"slices"
)

// A fileOutput is the files that a sink writes.
type fileOutput struct {
	example string
	at      *setting
}

// paths returns the example's absolute path and, if its directory exists, that path with links followed.
func (out fileOutput) paths() []string {
	path, err := filepath.Abs(out.example)
	if err != nil {
		return nil
	}
	if dir, err := filepath.EvalSymlinks(filepath.Dir(path)); err == nil {
		return []string{path, filepath.Join(dir, filepath.Base(path))}
	}
	return []string{path}
}

// A fileLink is a way from one channel to others, through a sink's files and a source that reads them.
type fileLink struct {
	from   string
	at     *setting
	source *Source
}

// warnOfLoops warns of each sink whose files lead back to its channel. That is not an
// error, because an interceptor or a selector may end the loop.
func (f *flow) warnOfLoops(sources []*Source) {
	links := f.fileLinks(sources)
	for _, link := range links {
		reached := slices.Clone(link.source.Channels)
		for i := 0; i < len(reached); i++ {
			for _, next := range links {
				if next.from == reached[i] {
					reached = distinct(append(reached, next.source.Channels...))
				}
			}
		}
		if slices.Contains(reached, link.from) {
			f.warn(link.at, "the source %s reads the files that this sink writes, so events would return to the channel %s and loop forever; "+
				"write to another directory, or make the source skip these files", shorten(link.source.Name), shorten(link.from))
		}
	}
}

func (f *flow) fileLinks(sources []*Source) (links []fileLink) {
	for _, sink := range f.sinks {
		for _, out := range sink.section.fileOutputs {
			paths := out.paths()
			readsOutput := func(matches func(string) bool) bool { return slices.ContainsFunc(paths, matches) }
			for _, source := range sources {
				if slices.ContainsFunc(source.section.fileInputs, readsOutput) {
					links = append(links, fileLink{from: sink.Channel, at: out.at, source: source})
				}
			}
		}
	}
	return links
}

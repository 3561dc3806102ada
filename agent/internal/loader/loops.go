package loader

import (
	"path/filepath"
	"slices"
)

// A fileInput is the set of files that a source reads.
type fileInput struct {
	source  string
	matches func(path string) bool
}

// A fileOutput is the files that a sink writes.
type fileOutput struct {
	sink, example string
	at            *setting
}

func (in fileInput) reads(out fileOutput) bool {
	path, err := filepath.Abs(out.example)
	if err != nil {
		return false
	}
	dir, err := filepath.EvalSymlinks(filepath.Dir(path))
	return in.matches(path) || err == nil && in.matches(filepath.Join(dir, filepath.Base(path)))
}

// A fileLink is a way from one channel to others, through a sink's files and a source that reads them.
type fileLink struct {
	from   string
	at     *setting
	source *Source
}

// warnOfLoops warns of each sink whose files lead back to its channel. That is not an
// error, because an interceptor or a selector may end the loop.
func (f *flow) warnOfLoops(plan *Plan) {
	links := f.fileLinks(plan)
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

func (f *flow) fileLinks(plan *Plan) (links []fileLink) {
	channelOf, sources := map[string]string{}, map[string]*Source{}
	for _, group := range plan.Groups {
		for _, sink := range group.Sinks {
			channelOf[sink.Name] = sink.Channel
		}
	}
	for _, source := range plan.Sources {
		sources[source.Name] = source
	}
	for _, out := range f.fileOutputs {
		for _, in := range f.fileInputs {
			if source := sources[in.source]; source != nil && in.reads(out) {
				links = append(links, fileLink{from: channelOf[out.sink], at: out.at, source: source})
			}
		}
	}
	return links
}

package hdfs

import (
	"context"
	"slices"
	"strings"

	"example.com/millrace/agent/component"
	"example.com/millrace/config"
)

// These built-in types never set a timestamp header. Any other might.
var (
	timelessSources      = []string{"exec", "netcat", "netcatudp", "seq", "stress", "TAILDIR", "spooldir"}
	timelessInterceptors = []string{"host", "regex_filter", "remove_header", "search_replace", "uuid"}
)

func (s *sink) Inspect(flow component.Flow) []config.Warning {
	if !s.needsTimestamp() {
		return nil
	}
	fed := false
	for _, source := range flow.Sources {
		if !source.Feeds {
			continue
		}
		fed = true
		mightStamp := func(interceptor string) bool { return !slices.Contains(timelessInterceptors, interceptor) }
		if !slices.Contains(timelessSources, source.Type) || slices.ContainsFunc(source.Interceptors, mightStamp) {
			return nil
		}
	}
	if !fed {
		return nil
	}
	return []config.Warning{{Key: keyPath, Message: "its escapes need a timestamp header, which no source of this sink's channel sets, " +
		"so events will go to the dead-letter file: " + timestampRemedies}}
}

func (s *sink) needsTimestamp() bool {
	return s.naming.dir.NeedsTimestamp() || s.naming.prefix.NeedsTimestamp()
}

func (s *sink) Probe(ctx context.Context) []component.Finding {
	var findings []component.Finding
	home, err := s.connect(ctx)
	if s.root != localRoot {
		findings = append(findings, component.Finding{Target: s.root + " as " + s.user(), Err: err})
	}
	if err != nil {
		return findings
	}
	defer home.disconnect()
	dir := s.naming.fixedDir()
	finding := component.Finding{Target: "directory " + s.root + dir}
	var note string // a call that timed out may still set it
	finding.Err = s.call(ctx, func(ctx context.Context) (err error) {
		note, err = home.checkWritable(ctx, dir)
		return err
	})
	if finding.Err == nil {
		finding.Note = note
	}
	return append(findings, finding)
}

func (s *sink) Differences() []string {
	list := []string{"After a crash, the files that were in use are repaired and renamed; Flume leaves them."}
	list = append(list, component.DifferencesOf(s.serializer)...)
	if s.needsTimestamp() {
		list = append(list, "An event with no usable timestamp goes to the dead-letter file; in Flume it blocks the channel.")
	}
	if strings.Contains(s.path+s.filePrefix, "%{") {
		list = append(list, "A header cannot move a path out of its directory: .., colons and control characters in its value become %XX.")
	}
	if s.root == localRoot {
		return append(list, "Files are synced before each commit, and have no .crc files beside them.")
	}
	list = append(list, "Data nodes sync each commit to disk, where Flume only flushes to them.",
		"When a data node fails, its files are ended at their last commit and new ones begin. No file is rolled for lack of replicas.")
	if s.proxyUser != "" && s.principal == "" {
		list = append(list, "Without Kerberos the sink connects as the proxy user itself, so the cluster's hadoop.proxyuser rules are not consulted.")
	}
	return list
}

package hdfs

import (
	"context"

	"example.com/millrace/agent/component"
)

func (s *sink) Probe(ctx context.Context) []component.Finding {
	if s.objects != nil {
		return s.objects.probe(ctx)
	}
	var findings []component.Finding
	target, err := s.connect(ctx)
	if s.root != localRoot {
		findings = append(findings, component.Finding{Target: s.root + " as " + s.user(), Err: err})
	}
	if err != nil {
		return findings
	}
	defer target.disconnect()
	dir := s.naming.fixedDir
	finding := component.Finding{Target: "directory " + s.root + dir}
	var note string // a call that timed out may still set it
	finding.Err = s.call(ctx, func(ctx context.Context) (err error) {
		note, err = target.checkWritable(ctx, dir)
		return err
	})
	if finding.Err == nil {
		finding.Note = note
	}
	return append(findings, finding)
}

func (o *objectStore) probe(ctx context.Context) []component.Finding {
	defer o.bucket.Disconnect()
	root := o.sink.root
	reached := component.Finding{Target: root, Err: o.connect(ctx)}
	if reached.Err != nil {
		return []component.Finding{reached}
	}
	writable := component.Finding{Target: "directory " + root + o.sink.naming.fixedDir}
	writable.Note, writable.Err = o.bucket.CheckWritable(ctx, objectKey(o.sink.naming.recordsDir()+"/check"))
	return []component.Finding{reached, writable}
}

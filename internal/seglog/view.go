package seglog

import "time"

// A View reads the uncommitted events of a log that is not open. It changes
// nothing on disk: damage is reported, and stays where it is.
type View struct{ log *Log }

// OpenView opens the log in dir for reading. Of opts, it uses FS, Logger and
// OnDamage.
func OpenView(dir string, opts Options) (*View, error) {
	l := newLog(dir, opts)
	l.readOnly = true
	if err := l.load(); err != nil {
		return nil, err
	}
	return &View{l}, nil
}

// Read is [Log.Read].
func (v *View) Read() (Batch, error) { return v.log.Read() }

// Oldest is [Log.Oldest].
func (v *View) Oldest() time.Time { return v.log.Oldest() }

// Close releases the file that is being read.
func (v *View) Close() { v.log.reader.closeSegment() }

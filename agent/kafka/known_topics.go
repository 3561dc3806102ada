package kafka

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/twmb/franz-go/pkg/kadm"

	"example.com/millrace/agent/component"
	"example.com/millrace/internal/filesys"
)

// A topicID distinguishes a topic from a deleted one of the same name. It is zero before
// Kafka 2.8.
type topicID [16]byte

// MarshalText formats the ID as Kafka's tools do.
func (id topicID) MarshalText() ([]byte, error) {
	return base64.RawURLEncoding.AppendEncode(nil, id[:]), nil
}

// UnmarshalText implements [encoding.TextUnmarshaler].
func (id *topicID) UnmarshalText(text []byte) error {
	decoded, err := base64.RawURLEncoding.AppendDecode(nil, text)
	if err != nil || len(decoded) != len(id) {
		return fmt.Errorf("%.40q is not a valid topic ID", text)
	}
	*id = topicID(decoded)
	return nil
}

// differs reports whether both IDs are set and are not equal. A zero ID matches any other,
// because upgrading the brokers gives IDs to existing topics.
func (id topicID) differs(other topicID) bool {
	return id != other && id != topicID{} && other != topicID{}
}

// A topicIdentity identifies the log that an offset refers to.
type topicIdentity struct {
	cluster string
	id      topicID
}

func (t topicIdentity) hasID() bool { return t.id != topicID{} }

func (t topicIdentity) metadataPrefix() string { return "millrace/1 cluster=" + t.cluster + " topic=" }

// String returns the metadata that is committed with each offset.
func (t topicIdentity) String() string {
	id, _ := t.id.MarshalText() // it never fails
	return t.metadataPrefix() + string(id)
}

// replaces reports whether an offset with this metadata belongs to a deleted topic of the
// same name. An offset that a mirror translated from another cluster is still valid.
func (t topicIdentity) replaces(metadata string) bool {
	var id topicID
	text, ours := strings.CutPrefix(metadata, t.metadataPrefix())
	return ours && id.UnmarshalText([]byte(text)) == nil && id.differs(t.id)
}

type topicState struct {
	ID         topicID `json:"id"`
	Partitions int32   `json:"partitions"`
}

type knownTopic struct {
	topicState
	// Offsets is a copy of the group's offsets, by partition.
	Offsets map[int32]int64 `json:"offsets,omitempty"`
}

const (
	topicsFileName    = "kafka-topics.json"
	topicsFileVersion = 1
)

// A topicsFile lists the known partitions: those that existed when the subscription was
// first used, and those for which the group has committed an offset since. Any other
// partition is new.
type topicsFile struct {
	Version      int                   `json:"version"`
	Cluster      string                `json:"cluster"`
	Group        string                `json:"group"`
	Subscription string                `json:"subscription"`
	Topics       map[string]knownTopic `json:"topics"`
}

// A catalog tracks which of a reader's topics exist, which partitions are new, and how far
// the group has read. It is safe for concurrent use.
type catalog struct {
	log      *slog.Logger
	health   *component.Health
	path     string                  // of the topicsFile, or empty if none is saved
	includes func(topic string) bool // whether the subscription includes a topic

	mu      sync.Mutex
	present map[string]topicState
	removed []string   // since the last update
	known   topicsFile // Topics is nil until the first update
	unsaved bool
}

func newCatalog(sub *subscription, setup *component.Setup) *catalog {
	c := &catalog{
		log: setup.Log, health: setup.Health, includes: sub.includes,
		known: topicsFile{Version: topicsFileVersion, Group: sub.group, Subscription: sub.String()},
	}
	if setup.StateDir != "" {
		c.path = filepath.Join(setup.StateDir, topicsFileName)
	}
	return c
}

// inherit copies the topics that previous has seen, so that c detects a deletion during a
// reload.
func (c *catalog) inherit(previous *catalog) {
	c.known.Cluster, c.present = previous.snapshot()
	maps.DeleteFunc(c.present, func(name string, _ topicState) bool { return !c.includes(name) })
}

// snapshot returns the cluster's ID and its topics, as of the last update.
func (c *catalog) snapshot() (cluster string, topics map[string]topicState) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.known.Cluster, maps.Clone(c.present)
}

func (c *catalog) identity(topic string) topicIdentity {
	c.mu.Lock()
	defer c.mu.Unlock()
	return topicIdentity{c.known.Cluster, c.present[topic].ID}
}

// isNew reports whether the partition was created after the subscription was first used.
func (c *catalog) isNew(id partitionID) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	known := c.knownTopic(id.topic)
	_, wasRead := known.Offsets[id.number]
	return !wasRead && id.number >= known.Partitions
}

// savedOffset reports whether the group has ever had an offset for a partition, and returns
// the last one saved. It returns noOffset if the topic has no ID, because the topic may
// have been recreated since.
func (c *catalog) savedOffset(id partitionID) (offset int64, ok bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	known := c.knownTopic(id.topic)
	offset, ok = known.Offsets[id.number]
	if !ok || known.ID == (topicID{}) {
		return noOffset, ok
	}
	return offset, true
}

// knownTopic returns what is known of a topic, and nothing of an earlier one with its name.
func (c *catalog) knownTopic(name string) knownTopic {
	if known := c.known.Topics[name]; !known.ID.differs(c.present[name].ID) {
		return known
	}
	return knownTopic{}
}

// remove records that a topic was deleted, and reports whether it was present.
func (c *catalog) remove(topic string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, ok := c.present[topic]
	delete(c.present, topic)
	delete(c.known.Topics, topic)
	c.removed, c.unsaved = append(c.removed, topic), true
	return ok
}

// update records the topics that exist now, and returns those removed since the last update.
func (c *catalog) update(cluster string, present map[string]topicState) (removed []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.present = maps.Clone(present)
	if c.known.Topics == nil || c.known.Cluster != cluster {
		c.known.Cluster = cluster
		c.known.Topics, c.unsaved = c.initialTopics(), true
	}
	c.save()
	removed, c.removed = c.removed, nil
	return removed
}

// recordOffsets saves the group's offsets, and marks their partitions as known.
func (c *catalog) recordOffsets(stored kadm.OffsetResponses) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for name, now := range c.present {
		known, identity := c.knownTopic(name), topicIdentity{c.known.Cluster, now.ID}
		offsets := map[int32]int64{}
		maps.Copy(offsets, known.Offsets)
		for number, offset := range stored[name] {
			if offset.Err == nil && offset.At >= 0 && !identity.replaces(offset.Metadata) {
				offsets[number] = offset.At
			}
		}
		if maps.Equal(offsets, known.Offsets) {
			continue
		}
		for known.Partitions < now.Partitions {
			if _, ok := offsets[known.Partitions]; !ok {
				break
			}
			known.Partitions++
		}
		known.ID, known.Offsets = now.ID, offsets
		c.known.Topics[name], c.unsaved = known, true
	}
	c.save()
}

// initialTopics returns the saved topics that are in the subscription. If the subscription
// is used for the first time, every other topic that exists now is known too.
func (c *catalog) initialTopics() map[string]knownTopic {
	saved, topics := c.load(), map[string]knownTopic{}
	if saved.Subscription != c.known.Subscription {
		for name, state := range c.present {
			topics[name] = knownTopic{topicState: state}
		}
	}
	for name, known := range saved.Topics {
		if c.includes(name) {
			topics[name] = known
		}
	}
	return topics
}

// load returns the saved file, or an empty one if there is none for this cluster and group.
func (c *catalog) load() topicsFile {
	if c.path == "" {
		return topicsFile{}
	}
	var saved topicsFile
	text, err := os.ReadFile(c.path)
	if err == nil {
		err = json.Unmarshal(text, &saved)
	}
	if err == nil && saved.Version != topicsFileVersion {
		err = fmt.Errorf("unsupported version %d", saved.Version)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		c.log.Warn("cannot read the list of known topics; creating a new one", "file", c.path, "error", err)
	}
	if err != nil || saved.Cluster != c.known.Cluster || saved.Group != c.known.Group {
		return topicsFile{}
	}
	return saved
}

// save writes the file if it is out of date. After a failure, the next update retries.
func (c *catalog) save() {
	if c.path == "" || !c.unsaved {
		return
	}
	text, err := json.Marshal(c.known)
	if err == nil {
		err = filesys.MakeDir(filepath.Dir(c.path))
	}
	if err == nil {
		err = filesys.Replace(c.path, c.path+".tmp", append(text, '\n'), 0o600)
	}
	c.unsaved = err != nil
	c.health.Update(component.Condition{
		Kind: conditionTopicsFile, NextStep: "Free space on the disk of the state directory, or let the agent's user write to it.",
	}, err)
}

package hdfs

import (
	"cmp"
	"errors"
	"path"
	"strings"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/bucketpath"
	"example.com/millrace/agent/internal/connections"
	"example.com/millrace/agent/internal/hadoopfile"
	"example.com/millrace/agent/internal/parquetfile"
	"example.com/millrace/agent/internal/s3"
	"example.com/millrace/config"
	"example.com/millrace/event"
)

const (
	keyPath         = "hdfs.path"
	keyFilePrefix   = "hdfs.filePrefix"
	keyRollInterval = "hdfs.rollInterval"
	keyRollSize     = "hdfs.rollSize"
	keyRollCount    = "hdfs.rollCount"
	keyFileType     = "hdfs.fileType"
	keyWriteFormat  = "hdfs.writeFormat"
	keyCodec        = "hdfs.codeC"
	keySerializer   = "serializer"
	keyRound        = "hdfs.round"
	keyRoundUnit    = "hdfs.roundUnit"
	keyRoundValue   = "hdfs.roundValue"
	keyTimeZone     = "hdfs.timeZone"
	keyUseClock     = "hdfs.useLocalTimeStamp"
	keyCallTimeout  = "hdfs.callTimeout"
	keyMaxOpenFiles = "hdfs.maxOpenFiles"
	keyPrincipal    = "hdfs.kerberosPrincipal"
	keyKeytab       = "hdfs.kerberosKeytab"
	keyProxyUser    = "hdfs.proxyUser"

	leaseIsRecovered = "a file that does not close has its lease recovered, which is retried until it succeeds"
)

type fileType string

const (
	sequenceFile     fileType = "SequenceFile"
	dataStream       fileType = "DataStream"
	compressedStream fileType = "CompressedStream"
	parquetFile      fileType = "Parquet"
)

type settings struct {
	storeSettings
	hadoop
	s3Settings s3.Settings
	fullName   string // the agent's and the sink's

	path, filePrefix, fileSuffix string
	noInUseSuffix                bool
	escapes                      bucketpath.Options
	round                        bool
	zoneIsGMTInFlume             bool
	roundUnit                    string

	rollInterval, idleTimeout time.Duration
	rollSize, rollCount       int64
	batchSize, maxOpenFiles   int

	fileType       fileType
	writeFormat    string
	codec          *hadoopfile.Codec
	serializerType string
	serializerKeys config.Properties
	parquet        parquetfile.Settings
}

func (s *sink) Keys() []config.Key {
	seconds := func(dst *time.Duration, name, help string) *config.Number[time.Duration] {
		return config.Duration(dst, name, help).Unit(time.Second).Min(-time.Second)
	}
	return append([]config.Key{
		config.String(&s.path, keyPath, "The directory for the files, with escapes: `hdfs://`, [`s3a://`](s3.md), `file://`, "+
			"or no scheme for Hadoop's default file system. It is created if necessary.").Required(),
		config.String(&s.filePrefix, keyFilePrefix, "The start of each name, with escapes. A dot and a number follow.").Default("FlumeData"),
		config.String(&s.fileSuffix, "hdfs.fileSuffix", "The end of each name, with any dot. Without one, a codec's extension is used."),
		config.String(&s.naming.inUsePrefix, "hdfs.inUsePrefix", "Text before the name of a file that is being written."),
		config.String(&s.naming.inUseSuffix, "hdfs.inUseSuffix", "Text after the name of a file that is being written.").Default(".tmp"),
		config.Bool(&s.noInUseSuffix, "hdfs.emptyInUseSuffix", "Whether to leave out `hdfs.inUseSuffix`.").Default(false),

		seconds(&s.rollInterval, keyRollInterval, "How long a file stays open. 0 means no limit.").Default(30 * time.Second),
		config.Size(&s.rollSize, keyRollSize, "The total size of event bodies, before compression, at which "+
			"a file is rolled. 0 means no limit. The default is 1024, or 128 MiB for S3 and Parquet.").Min(-1),
		config.Int(&s.rollCount, keyRollCount, "The maximum number of events in a file. 0 means no limit. "+
			"The default is 10, or no limit for S3 and Parquet.").Min(-1),
		seconds(&s.idleTimeout, "hdfs.idleTimeout", "How long a file stays open with no new events. 0 means no limit.").Default(0),
		config.Int(&s.batchSize, "hdfs.batchSize", "The maximum number of events in one batch. One sync covers all the batches that are waiting.").
			Min(1).Default(100),
		config.Int(&s.maxOpenFiles, keyMaxOpenFiles, "The maximum number of open files. Beyond it, the least recently used file is closed.").
			Min(1).Default(5000),

		config.Enum(&s.fileType, keyFileType, "The format of the files. DataStream and CompressedStream files contain the serializer's output.",
			config.Choice(sequenceFile), config.Choice(dataStream), config.Choice(compressedStream), config.Choice(parquetFile)).Default(sequenceFile),
		config.String(&s.writeFormat, keyWriteFormat, "The class of a SequenceFile's values: `Writable` or `Text`.").Word().Default("Writable"),
		config.Func(&s.codec, keyCodec, "The compression of a CompressedStream or a SequenceFile, such as `gzip`, `bzip2` or `snappy`. "+
			"Parquet takes `snappy`, which is its default, `zstd` or `gzip`.",
			"the name of a Hadoop codec", hadoopfile.FindCodec).Word(),
		config.String(&s.serializerType, keySerializer, "The format of the events in a stream.").Word().Default("text"),
		config.Prefix(&s.serializerKeys, keySerializer+".", "A key of the serializer."),

		config.Bool(&s.round, keyRound, "Whether times in escapes are rounded down.").Default(false),
		config.String(&s.roundUnit, keyRoundUnit, "The field that is rounded: `second`, `minute` or `hour`.").Word().Default("second"),
		config.Int(&s.escapes.RoundValue, keyRoundValue, "The `hdfs.roundUnit` field is rounded down to a multiple of this.").Default(1),
		config.Func(&s.escapes.Zone, keyTimeZone, "The zone of times in escapes, if not the local one.",
			"a time zone, such as Europe/Paris or GMT+8", s.parseZone).Word(),
		config.Bool(&s.escapes.UseClock, keyUseClock, "Whether escapes use the clock instead of the `timestamp` header.").Default(false),

		config.Duration(&s.callTimeout, keyCallTimeout, "The time allowed to create, sync, close or rename a file, or to write 1 MiB. 0 means no limit.").
			Min(-time.Millisecond).Default(30 * time.Second),
		config.Int(&s.concurrency, "hdfs.threadsPoolSize", "How many files are written at once, and how many are renamed or repaired.").
			Min(1).Max(1000).Default(10),
		config.Int(&s.minReplicas, "hdfs.minBlockReplicas", "The minimum number of replicas for a new file while a DataNode is down. "+
			"0 means one fewer than the file's replication factor. No file is rolled for lack of replicas.").Min(0).Default(0),

		config.String(&s.principal, keyPrincipal, "The Kerberos principal to log in as. `_HOST` stands for this machine.").Word(),
		config.String(&s.keytab, keyKeytab, "The keytab of that principal."),
		config.String(&s.proxyUser, keyProxyUser, "The user on whose behalf the files are written.").Word(),

		config.Unused("hdfs.closeTries", leaseIsRecovered),
		config.Unused("hdfs.retryInterval", leaseIsRecovered),
		config.Unused("hdfs.rollTimerPoolSize", "timers need no threads"),
		config.Unused("hdfs.useRawLocalFileSystem", "no .crc files are ever written"),
	}, append(s.parquet.Keys(), s.s3Settings.Keys()...)...)
}

func (s *sink) Configure(setup *component.Setup) error {
	s.stateDir, s.log, s.health, s.goroutines = setup.StateDir, setup.Log, setup.Health, setup.Goroutines
	s.counts = connections.NewCounts(setup.Counters)
	s.confDir, s.defines, s.openFS = setup.ConfDir, setup.Defines, s.newFileSystem
	s.fullName = setup.Agent + "." + setup.Name
	setup.OpenURL = s.openURL

	formatErr := s.configureFormat(setup)
	loc, err := s.resolve(s.path)
	if err != nil {
		return errors.Join(formatErr, &config.ConfigError{Key: keyPath, Err: err})
	}
	s.root = loc.root
	objectsErr := s.configureObjects(setup, loc)
	s.configureRolling(setup)
	s.recompressor, _ = s.serializer.(hadoopfile.Recompressor)
	return errors.Join(formatErr, objectsErr, s.checkIdentity(setup, loc), s.configureNames(setup, loc))
}

func (s *sink) configureFormat(setup *component.Setup) (err error) {
	switch {
	case s.fileType == parquetFile:
		return s.configureParquet(setup)
	case s.parquet.HasColumns():
		return &config.ConfigError{Key: keyFileType, Value: string(s.fileType), Want: "Parquet, since parquet.columns is set"}
	case s.fileType == sequenceFile:
		return s.configureSequenceFile(setup)
	case s.fileType == dataStream && s.codec != nil:
		return &config.ConfigError{Key: keyCodec, Err: errors.New("a DataStream is not compressed"), Want: keyFileType + " = CompressedStream"}
	case s.fileType == compressedStream && s.codec == nil:
		return &config.ConfigError{Key: keyCodec, Err: config.ErrNotSet, Want: "a codec for the CompressedStream, such as gzip"}
	}
	s.serializer, err = component.Nested(setup, setup.Registry.Serializers, keySerializer, s.serializerType, s.serializerKeys)
	if err == nil && s.codec != nil {
		s.serializer = hadoopfile.Compressed(s.codec, s.serializer)
	}
	return err
}

func (s *sink) warnOfSerializer(setup *component.Setup) {
	if !strings.EqualFold(s.serializerType, "text") || len(s.serializerKeys) > 0 {
		setup.Warn(keySerializer, "has no effect on the file type "+string(s.fileType)+": set "+keyFileType+" to DataStream or CompressedStream")
	}
}

func (s *sink) configureParquet(setup *component.Setup) error {
	s.warnOfSerializer(setup)
	s.wholeFiles, s.fileSuffix = true, cmp.Or(s.fileSuffix, ".parquet")
	codec, ok := parquetfile.Snappy, true
	if s.codec != nil {
		codecs := map[string]parquetfile.Codec{".snappy": parquetfile.Snappy, ".zst": parquetfile.Zstandard, ".gz": parquetfile.Gzip}
		codec, ok = codecs[s.codec.Extension()]
	}
	if !ok {
		return &config.ConfigError{Key: keyCodec, Err: errors.New("the codec is not supported for Parquet"), Want: "snappy, zstd or gzip"}
	}
	format, err := parquetfile.New(&s.parquet, codec, s.escapes.Zone)
	if err == nil {
		s.serializer = format
	}
	return err
}

func (s *sink) configureSequenceFile(setup *component.Setup) error {
	s.warnOfSerializer(setup)
	switch strings.ToLower(s.writeFormat) {
	case "writable", "org.apache.flume.sink.hdfs.hdfswritableserializer$builder":
		s.serializer = hadoopfile.SequenceFile(s.codec, false)
	case "text", "org.apache.flume.sink.hdfs.hdfstextserializer$builder":
		s.serializer = hadoopfile.SequenceFile(s.codec, true)
	default:
		return &config.ConfigError{Key: keyWriteFormat, Value: s.writeFormat, Want: "Writable or Text"}
	}
	return nil
}

func (s *sink) configureNames(setup *component.Setup, loc location) error {
	n := &s.naming
	n.base, n.limits, n.ending = loc.base, loc.limits, s.fileSuffix
	if n.ending == "" && s.codec != nil {
		n.ending = s.codec.Extension()
	}
	if s.noInUseSuffix {
		n.inUseSuffix = ""
	}
	if err := s.configureRounding(setup); err != nil {
		return err
	}
	if s.zoneIsGMTInFlume {
		setup.Warn(keyTimeZone, s.zoneWarning())
	}
	s.escapes.Path = true
	var errs []error
	compile := func(key, pattern string) *bucketpath.Template {
		template, err := bucketpath.Compile(pattern, s.escapes)
		if err != nil {
			errs = append(errs, &config.ConfigError{Key: key, Err: err})
		} else if len(template.UnknownEscapes()) > 0 {
			setup.Warn(key, "unknown escapes expand to nothing: "+strings.Join(template.UnknownEscapes(), " "))
		}
		return template
	}
	n.dir, n.prefix = compile(keyPath, loc.pattern), compile(keyFilePrefix, s.filePrefix)
	if errs != nil {
		return errors.Join(errs...)
	}

	fixed, whole := n.dir.Fixed()
	if whole {
		fixed += "/"
	}
	n.fixedDir = path.Dir(n.base + fixed)

	// Check the fixed parts now, since an invalid one would send every event to the dead-letter file.
	sample := event.New(nil, map[string]string{"timestamp": "1700000000000"})
	if _, err := n.seriesOf(&sample); err != nil {
		return &config.ConfigError{Key: keyPath, Err: err, Want: "a path, prefixes and suffixes that the file system accepts"}
	}
	return nil
}

func (s *sink) configureRounding(setup *component.Setup) error {
	if !s.round {
		if s.escapes.RoundValue != 1 {
			setup.Warn(keyRoundValue, "has no effect without "+keyRound+" = true")
		}
		return nil
	}
	units := map[string]time.Duration{"second": time.Second, "minute": time.Minute, "hour": time.Hour}
	s.escapes.RoundUnit = units[strings.ToLower(s.roundUnit)]
	if s.escapes.RoundUnit == 0 {
		setup.Warn(keyRoundUnit, "is not second, minute or hour, so times are not rounded")
	}
	if _, err := bucketpath.Compile("", s.escapes); err != nil {
		return &config.ConfigError{Key: keyRoundValue, Err: err}
	}
	return nil
}

//go:build interop

package interop_test

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/event"
)

func python(t *testing.T, program, argument string) string {
	t.Helper()
	out, err := exec.CommandContext(t.Context(), "python3", "-X", "utf8", "-c", "import sys\n"+program, argument).CombinedOutput()
	require.NoError(t, err, "%s\nThis needs the Python packages duckdb and pyarrow, as .ci/run installs them.", out)
	return strings.TrimSpace(string(out))
}

// duckDB returns a line for each row of each statement, with bars between the values.
func duckDB(t *testing.T, statements string) string {
	t.Helper()
	return python(t, `import duckdb
db = duckdb.connect(config={"autoinstall_known_extensions": False, "autoload_known_extensions": False})
db.execute("SET enable_progress_bar = false")
for statement in sys.argv[1].split(";"):
    for row in db.execute(statement).fetchall(): print(*row, sep="|")`, statements)
}

// pyArrow returns a line for each column: its name, its type and its values.
func pyArrow(t *testing.T, file string) string {
	t.Helper()
	return python(t, `import pyarrow.parquet
table = pyarrow.parquet.ParquetFile(sys.argv[1], page_checksum_verification=True).read()
table.validate(full=True)
for field, column in zip(table.schema, table.columns):
    column = column.cast("int64") if pyarrow.types.is_timestamp(field.type) else column
    print(field.name, field.type, column.to_pylist(), sep="|")`, file)
}

// A parquetCase is a sink's keys, its events, and what each reader must make of its file.
type parquetCase struct {
	keys            keys
	events          []event.Event
	columns         string // to select with DuckDB
	duckDB, pyArrow string
}

var parquetCases = map[string]parquetCase{
	"default": {
		events:  []event.Event{event.NewText("größe 🌊", keys{"timestamp": "1700000000123"}), {}},
		columns: "epoch_us(timestamp), headers, body",
		duckDB: `timestamp|TIMESTAMP WITH TIME ZONE
headers|MAP(VARCHAR, VARCHAR)
body|VARCHAR
1700000000123000|{'timestamp': '1700000000123'}|größe 🌊
None|{}|`,
		pyArrow: `timestamp|timestamp[us, tz=UTC]|[1700000000123000, None]
headers|map<string, string ('headers')>|[[('timestamp', '1700000000123')], []]
body|string|['größe 🌊', '']`,
	},
	"typed": {
		keys: keys{
			"parquet.columns":        "t:timestamp s:string b:boolean i:int l:long d:double small:decimal(4,2) big:decimal(18,3) j:json raw:binary",
			"parquet.columns.l.from": "fields.user.id", "parquet.columns.raw.from": "headers.raw", "parquet.headersColumn": "none",
		},
		events: []event.Event{
			event.NewText(`{"t":"2026-03-01T10:59:58.000001+01:00","s":"a\u00e9","b":true,"i":-2147483648,"user":{"id":9007199254740993,"n":1},`+
				`"d":0.1,"small":-9.9,"big":"999999999999999.999","j":[1.10],"z":null}`, keys{"raw": "x"}),
			event.NewText(`{"i":"not a number"}`, nil),
			event.NewText(`{"b":false,"s":null}`, nil),
		},
		columns: "epoch_us(t), * EXCLUDE t",
		duckDB: `t|TIMESTAMP WITH TIME ZONE
s|VARCHAR
b|BOOLEAN
i|INTEGER
l|BIGINT
d|DOUBLE
small|DECIMAL(4,2)
big|DECIMAL(18,3)
j|JSON
raw|BLOB
extra|JSON
1772359198000001|aé|True|-2147483648|9007199254740993|0.1|-9.90|999999999999999.999|[1.10]|b'x'|{"user":{"n":1},"z":null}
None|None|False|None|None|None|None|None|None|None|None`,
		pyArrow: `t|timestamp[us, tz=UTC]|[1772359198000001, None]
s|string|['aé', None]
b|bool|[True, False]
i|int32|[-2147483648, None]
l|int64|[9007199254740993, None]
d|double|[0.1, None]
small|decimal128(4, 2)|[Decimal('-9.90'), None]
big|decimal128(18, 3)|[Decimal('999999999999999.999'), None]
j|extension<arrow.json>|['[1.10]', None]
raw|binary|[b'x', None]
extra|extension<arrow.json>|['{"user":{"n":1},"z":null}', None]`,
	},
}

// manyPages outgrows the dictionaries, and has more than one row group.
func manyPages() (events []event.Event) {
	for i := range 40_000 {
		body := fmt.Sprintf(`{"n":%d,"odd":%t,"s":"%01000d"}`, i, i%2 == 1, i)
		events = append(events, event.NewText(body, keys{"n": fmt.Sprint(i), "same": "x"}))
	}
	return events
}

func (s formatSite) parquetIsReadBack(t *testing.T) {
	large := manyPages()
	sinks := map[string]keys{"large": {"hdfs.fileType": "Parquet", "parquet.columns": "n:long odd:boolean s:string"}}
	for name, c := range parquetCases {
		for _, codec := range []string{"snappy", "zstd", "gzip"} {
			sink := keys{"hdfs.fileType": "Parquet", "hdfs.codeC": codec}
			maps.Copy(sink, c.keys)
			sinks[name+"-"+codec] = sink
		}
	}
	w := s.startWriting(t, s.ours, "/parquet", sinks)
	for name := range sinks {
		kind, _, _ := strings.Cut(name, "-")
		events := parquetCases[kind].events
		if name == "large" {
			events = large
		}
		w.send(t, name, events)
	}
	require.NoError(t, w.Stop(t.Context()))

	for name := range sinks {
		files, err := s.List(t.Context(), "/parquet/"+name)
		require.NoError(t, err)
		require.Len(t, files, 1, name)
		content, err := s.ReadDecompressed(t.Context(), files[0].Path)
		require.NoError(t, err)
		file := filepath.Join(t.TempDir(), filepath.Base(files[0].Path))
		require.NoError(t, os.WriteFile(file, content, 0o600))

		if name == "large" {
			assert.Equal(t, "40000|40000\n2\n39999", duckDB(t, strings.ReplaceAll(`
				SELECT count(DISTINCT n), count_if(s::BIGINT = n AND odd = (n % 2 = 1) AND headers['n'] = n::VARCHAR AND headers['same'] = 'x') FROM FILE;
				SELECT num_row_groups FROM parquet_file_metadata(FILE);
				SELECT n FROM FILE WHERE s = lpad('39999', 1000, '0')`, "FILE", "'"+file+"'")))
			assert.Contains(t, pyArrow(t, file), fmt.Sprintf("'%01000d']", len(large)-1))
			continue
		}
		kind, codec, _ := strings.Cut(name, "-")
		c := parquetCases[kind]
		assert.Equal(t, strings.ToUpper(codec)+"\n"+c.duckDB, duckDB(t, fmt.Sprintf(`
			SELECT DISTINCT compression FROM parquet_metadata('%[1]s');
			SELECT column_name, column_type FROM (DESCRIBE '%[1]s');
			SELECT %[2]s FROM '%[1]s'`, file, c.columns)), name)
		assert.Equal(t, c.pyArrow, pyArrow(t, file), name)
	}
}

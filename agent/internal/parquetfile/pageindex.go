package parquetfile

import (
	"reflect"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding"
)

// The page index has only the first bytes of each page's least and greatest value. But the
// library keeps the whole values until the file ends, and if they are long, that is more
// memory than the file has bytes. These wrappers shorten them first.

// withShortBounds returns a leaf of the same type as node, which must be a byte array.
func withShortBounds(node parquet.Node) parquet.Node {
	return parquet.Leaf(shortBoundsType{node.Type()})
}

type shortBoundsType struct{ parquet.Type }

func (t shortBoundsType) NewColumnIndexer(sizeLimit int) parquet.ColumnIndexer {
	// The extra byte shows the library that a value was cut, so that it rounds a maximum up.
	return shortBoundsIndexer{t.Type.NewColumnIndexer(sizeLimit), sizeLimit + 1}
}

func (t shortBoundsType) NewDictionary(column, count int, values encoding.Values) parquet.Dictionary {
	return shortBoundsDictionary{t.Type.NewDictionary(column, count, values)}
}

type shortBoundsDictionary struct{ parquet.Dictionary }

// Type returns the library's indexed type, with its inner type wrapped. The writer checks for
// that concrete type when the dictionary is full and it falls back to plain encoding.
func (d shortBoundsDictionary) Type() parquet.Type {
	indexed := d.Dictionary.Type()
	inner := reflect.ValueOf(indexed).Elem().FieldByName("Type")
	inner.Set(reflect.ValueOf(shortBoundsType{inner.Interface().(parquet.Type)}))
	return indexed
}

type shortBoundsIndexer struct {
	parquet.ColumnIndexer
	size int
}

func (x shortBoundsIndexer) IndexPage(values, nulls int64, least, greatest parquet.Value) {
	x.ColumnIndexer.IndexPage(values, nulls, x.shorten(least), x.shorten(greatest))
}

func (x shortBoundsIndexer) shorten(v parquet.Value) parquet.Value {
	if v.IsNull() || len(v.ByteArray()) <= x.size {
		return v
	}
	return parquet.ByteArrayValue(v.ByteArray()[:x.size])
}

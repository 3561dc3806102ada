package hdfs

import (
	"bytes"
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"example.com/millrace/agent/internal/charset"
	"example.com/millrace/agent/internal/smallfile"
)

// maxSiteFiles limits the number of included files, which also stops an include cycle.
const maxSiteFiles = 100

// renamedProperties are the current names of the deprecated ones that the sink reads.
var renamedProperties = map[string]string{
	"fs.default.name":             propertyDefaultFS,
	"dfs.block.size":              "dfs.blocksize",
	"dfs.umaskmode":               "fs.permissions.umask-mode",
	"dfs.federation.nameservices": "dfs.nameservices",
}

// installedDirs returns the directories of an installed Hadoop's configuration, in order of preference.
func installedDirs() (dirs []string) {
	if dir := os.Getenv("HADOOP_CONF_DIR"); dir != "" {
		dirs = append(dirs, dir)
	}
	if home := os.Getenv("HADOOP_HOME"); home != "" {
		dirs = append(dirs, filepath.Join(home, "etc", "hadoop"), filepath.Join(home, "conf"))
	}
	if runtime.GOOS != "windows" {
		dirs = append(dirs, "/etc/hadoop/conf")
	}
	return dirs
}

// A siteReader gathers properties as Hadoop's Configuration does. The HDFS client's own
// reader silently ignores includes, attributes and final.
type siteReader struct {
	dir    string
	values siteConf
	final  map[string]bool
	files  int
}

// readSiteDir returns the properties of the first of dirs that has any site file.
func readSiteDir(dirs ...string) (siteConf, error) {
	for _, dir := range dirs {
		r := siteReader{dir: dir, values: siteConf{}, final: map[string]bool{}}
		for _, name := range []string{"core-site.xml", "hdfs-site.xml"} {
			if _, err := r.readFile(filepath.Join(dir, name)); err != nil {
				return nil, err
			}
		}
		if r.files > 0 {
			return r.values, nil
		}
	}
	return nil, nil
}

func (r *siteReader) readFile(path string) (found bool, err error) {
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	r.files++
	if r.files > maxSiteFiles {
		return true, fmt.Errorf("more than %d files are included; %s may include itself", maxSiteFiles, path)
	}
	root, err := parseSiteXML(text)
	if err != nil {
		return true, fmt.Errorf("%s: %w", path, err)
	}
	return true, r.apply(path, root)
}

// A siteElement is any element of a site file. Like Hadoop, it ignores namespaces.
type siteElement struct {
	XMLName   xml.Name
	Name      string        `xml:"name"`
	Value     string        `xml:"value"`
	Final     string        `xml:"final"`
	NameAttr  string        `xml:"name,attr"`
	ValueAttr string        `xml:"value,attr"`
	FinalAttr string        `xml:"final,attr"`
	Href      string        `xml:"href,attr"`
	Children  []siteElement `xml:",any"`
}

func parseSiteXML(text []byte) (root siteElement, err error) {
	decoded := smallfile.Text(text)
	hadBOM := !bytes.Equal(decoded, text)
	decoder := xml.NewDecoder(bytes.NewReader(decoded))
	decoder.CharsetReader = func(name string, input io.Reader) (io.Reader, error) {
		encoding, err := charset.Find(name)
		if hadBOM || encoding == nil {
			return input, err
		}
		return encoding.NewDecoder().Reader(input), nil
	}
	err = decoder.Decode(&root)
	if errors.Is(err, io.EOF) {
		return root, errors.New("the file has no XML element")
	}
	if err != nil {
		return root, err
	}
	// A property that was pasted below </configuration> must not be ignored.
	var extra siteElement
	if err := decoder.Decode(&extra); !errors.Is(err, io.EOF) {
		return root, cmp.Or(err, fmt.Errorf("<%s> comes after </%s>", extra.XMLName.Local, root.XMLName.Local))
	}
	return root, nil
}

// apply reads the properties in and below an element of the file at path.
func (r *siteReader) apply(path string, e siteElement) error {
	switch e.XMLName.Local {
	case "property":
		r.set(cmp.Or(e.Name, e.NameAttr), cmp.Or(e.Value, e.ValueAttr), cmp.Or(e.Final, e.FinalAttr) == "true")
	case "include":
		return r.include(path, e)
	}
	for _, child := range e.Children {
		if err := r.apply(path, child); err != nil {
			return err
		}
	}
	return nil
}

func (r *siteReader) set(name, value string, final bool) {
	name = strings.TrimSpace(name)
	name = cmp.Or(renamedProperties[name], name)
	if value != "" && !r.final[name] {
		r.values[name] = strings.TrimSpace(value)
	}
	r.final[name] = r.final[name] || final
}

// include reads the file that an XInclude names, or else its fallback. Hadoop looks on
// its class path, which has the site files' directory, and then beside the including file.
func (r *siteReader) include(from string, e siteElement) error {
	scheme, _, target := splitURI(e.Href)
	if scheme != "" && scheme != "file" {
		return fmt.Errorf("%s includes a URL with the scheme %s, and only local files can be included", from, scheme)
	}
	candidates := []string{target}
	if !filepath.IsAbs(target) {
		candidates = []string{filepath.Join(r.dir, target), filepath.Join(filepath.Dir(from), target)}
	}
	for _, path := range candidates {
		if found, err := r.readFile(path); found || err != nil {
			return err
		}
	}
	for _, child := range e.Children {
		if child.XMLName.Local == "fallback" {
			return r.apply(from, child)
		}
	}
	return fmt.Errorf("%s includes %q, which does not exist", from, e.Href)
}

package monitor

import (
	"embed"
	"encoding/json"
	"net/http"
	"strings"

	"github.com/munnerz/goautoneg"

	"example.com/millrace/agent"
)

//go:embed page/index.html page/page.css page/icon.svg page/js/*.js
var page embed.FS

const contentSecurityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; " +
	"connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

// Handler serves /metrics, /healthz, /livez, /readyz, and the page at / with what it loads.
// The page's links are relative, so it also works behind [http.StripPrefix].
// status is called for each request, concurrently.
func Handler(status func() agent.Status) http.Handler {
	prometheus := prometheusHandler(status)
	routes := map[string]http.HandlerFunc{
		"/":         pageFile("index.html", "text/html; charset=utf-8"),
		"/page.css": pageFile("page.css", "text/css; charset=utf-8"),
		"/icon.svg": pageFile("icon.svg", "image/svg+xml"),
		"/healthz":  func(w http.ResponseWriter, r *http.Request) { serveHealth(w, r, status()) },
		"/livez":    (&liveness{status: status}).serve,
		"/readyz":   func(w http.ResponseWriter, r *http.Request) { serveReadiness(w, r, status()) },
		"/flow":     func(w http.ResponseWriter, r *http.Request) { serveJSON(w, newFlow(status(), isLocal(r))) },
		"/metrics": func(w http.ResponseWriter, r *http.Request) {
			w.Header().Add("Vary", "Accept")
			switch format := metricsFormat(r); format {
			case "json":
				serveJSON(w, flumeMetrics(status()))
			case "prometheus":
				prometheus.ServeHTTP(w, r)
			default:
				http.Error(w, "format must be json or prometheus", http.StatusBadRequest)
			}
		},
	}
	scripts, _ := page.ReadDir("page/js") // it is embedded, so this cannot fail
	for _, script := range scripts {
		routes["/js/"+script.Name()] = pageFile("js/"+script.Name(), "text/javascript; charset=utf-8")
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", contentSecurityPolicy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		// Flume takes the path in any letter case.
		switch serve := routes[strings.ToLower(r.URL.Path)]; {
		case serve == nil:
			http.NotFound(w, r)
		case r.Method != http.MethodGet && r.Method != http.MethodHead:
			w.Header().Set("Allow", "GET, HEAD")
			http.Error(w, "only GET and HEAD are served", http.StatusMethodNotAllowed)
		default:
			serve(w, r)
		}
	})
}

// pageFile takes the content type because the system's table of extensions is
// often wrong about scripts on Windows.
func pageFile(name, contentType string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", contentType)
		http.ServeFileFS(w, r, page, "page/"+name)
	}
}

// metricsFormat gives JSON unless a Prometheus format is asked for by name.
// Bare text/plain does not count: HTTP libraries list it by default, and Flume
// responds to them with JSON.
func metricsFormat(r *http.Request) string {
	if format := r.URL.Query().Get("format"); format != "" {
		return strings.ToLower(format)
	}
	for _, accept := range goautoneg.ParseAccept(strings.ToLower(strings.Join(r.Header.Values("Accept"), ","))) {
		switch media := accept.Type + "/" + accept.SubType; {
		case accept.Q == 0:
		case media == "application/json":
			return "json"
		case media == "application/openmetrics-text", media == "application/vnd.google.protobuf",
			media == "text/plain" && accept.Params["version"] != "":
			return "prometheus"
		}
	}
	return "json"
}

func serveJSON(w http.ResponseWriter, value any) {
	w.Header().Set("Content-Type", "application/json;charset=utf-8")
	_ = json.NewEncoder(w).Encode(value) // fails only if the client has gone
}

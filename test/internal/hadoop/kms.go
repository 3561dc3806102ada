package hadoop

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"time"
)

// A KMS stands in for Hadoop's key server, whose jars clash with the mini-cluster's. Its
// keys are named for their sizes in bits, such as "128". It does not encrypt the keys of
// files, which clients cannot tell.
type KMS struct{ server *httptest.Server }

// StartKMS starts one on loopback. The caller must close it.
func StartKMS() *KMS {
	mux := http.NewServeMux()
	handle := func(pattern string, respond func(*http.Request) any) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(respond(r)) // the client notices
		})
	}
	handle("OPTIONS /", func(*http.Request) any { return nil })
	handle("GET /kms/v1/key/{key}/_metadata", func(r *http.Request) any {
		return map[string]any{"name": r.PathValue("key"), "cipher": "AES/CTR/NoPadding", "length": keyBits(r), "created": time.Now().UnixMilli(), "versions": 1}
	})
	handle("GET /kms/v1/key/{key}/_eek", func(r *http.Request) any {
		count, _ := strconv.Atoi(r.FormValue("num_keys"))
		keys := make([]any, count)
		for i := range keys {
			keys[i] = map[string]any{
				"versionName": r.PathValue("key") + "@0", "iv": randomBytes(16),
				"encryptedKeyVersion": map[string]string{"versionName": "EEK", "material": randomBytes(keyBits(r) / 8)},
			}
		}
		return keys
	})
	handle("POST /kms/v1/keyversion/{version}/_eek", func(r *http.Request) any {
		var key map[string]string
		_ = json.NewDecoder(r.Body).Decode(&key) // the client refuses an empty key
		material := strings.NewReplacer("+", "-", "/", "_", "=", "").Replace(key["material"])
		return map[string]string{"name": key["name"], "versionName": "EK", "material": material}
	})
	return &KMS{httptest.NewServer(mux)}
}

func keyBits(r *http.Request) int {
	bits, _ := strconv.Atoi(r.PathValue("key"))
	return bits
}

func randomBytes(n int) string {
	random := make([]byte, n)
	_, _ = rand.Read(random) // never fails
	return base64.RawURLEncoding.EncodeToString(random)
}

// URI is the value for hadoop.security.key.provider.path.
func (k *KMS) URI() string { return "kms://http@" + k.server.Listener.Addr().String() + "/kms" }

// Close stops the server.
func (k *KMS) Close() { k.server.Close() }

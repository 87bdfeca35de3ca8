package receiver

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

const (
	maxListBytes = 4 << 20

	defaultLifetime = time.Hour
	minLifetime     = time.Second
	maxLifetime     = 24 * time.Hour
)

// checkURL returns text without padding. Its errors leave the URL out, as it may hold a password.
func checkURL(text string, allowHTTP bool) (string, error) {
	text = strings.TrimFunc(text, isPadding)
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" || (u.Scheme != "https" && u.Scheme != "http") {
		return "", fail(CodeInvalidKey, "the key list's URL needs a scheme and a host, such as https://keys.example.com/api/keys")
	}
	if u.User != nil {
		return "", fail(CodeInvalidKey, "the key list's URL holds credentials; the list is public and needs none")
	}
	loopback := strings.EqualFold(u.Hostname(), "localhost") || net.ParseIP(u.Hostname()).IsLoopback()
	if u.Scheme == "http" && !loopback && !allowHTTP {
		return "", fail(CodeInvalidKey, "the key list's URL must be https, or anyone on the path could add a key")
	}
	return text, nil
}

// reply is a response that has been read whole.
type reply struct {
	status int
	header http.Header
	body   []byte
}

// get fails if the body is over limit bytes once decompressed. The client bounds the time.
func get(ctx context.Context, client *http.Client, target string, header http.Header, limit int) (reply, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, target, nil)
	if err != nil {
		return reply{}, err
	}
	req.Header = header
	resp, err := client.Do(req)
	if err != nil {
		return reply{}, err
	}
	defer resp.Body.Close()
	plain, err := decompressed(resp)
	if err != nil {
		return reply{}, err
	}
	body, err := io.ReadAll(io.LimitReader(plain, int64(limit)+1))
	if err != nil {
		return reply{}, err
	}
	if len(body) > limit {
		return reply{}, fmt.Errorf("the reply is over %d KiB", limit>>10)
	}
	return reply{status: resp.StatusCode, header: resp.Header, body: body}, nil
}

func (r reply) errStatus() error {
	return fmt.Errorf("the server answered %d %s", r.status, http.StatusText(r.status))
}

// fetchKeyList returns the list and how long it stays fresh.
func fetchKeyList(client *http.Client, target string, bypassCaches bool) (*keyList, time.Duration, error) {
	header := http.Header{"Accept": {"application/json"}}
	if bypassCaches {
		header.Set("Cache-Control", "no-cache")
	}
	got, err := get(context.Background(), client, target, header, maxListBytes)
	if err != nil {
		return nil, 0, err
	}
	if got.status != http.StatusOK {
		return nil, 0, got.errStatus()
	}
	list, err := parseKeyList(got.body)
	if err != nil {
		return nil, 0, fmt.Errorf("the reply is %w", err)
	}
	return list, lifetimeOf(got.header), nil
}

// lifetimeOf takes off the time that a reply has already spent in a shared cache.
func lifetimeOf(header http.Header) time.Duration {
	lifetime := defaultLifetime
	for _, directive := range strings.Split(strings.Join(header.Values("Cache-Control"), ","), ",") {
		name, value, _ := strings.Cut(strings.TrimSpace(directive), "=")
		if maxAge, ok := readSeconds(strings.Trim(value, `"`)); ok && strings.EqualFold(name, "max-age") {
			lifetime = maxAge
			break
		}
	}
	age, _ := readSeconds(header.Get("Age"))
	return min(max(lifetime-age, minLifetime), maxLifetime)
}

func readSeconds(text string) (time.Duration, bool) {
	n, err := strconv.ParseUint(text, 10, 32) // the largest value, if out of range
	return time.Duration(n) * time.Second, err == nil || errors.Is(err, strconv.ErrRange)
}

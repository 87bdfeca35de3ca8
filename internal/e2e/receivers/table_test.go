package receivers

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	"github.com/voidkeys/voidkeys/internal/testenv/receivertest"
)

func (c testCase) build(format string) *request {
	r := newRequest(format)
	c.change(r)
	return r
}

func (c testCase) status() int { return cmp.Or(statuses[c.want], http.StatusOK) }

func TestLibrariesAnswerEveryCaseWithItsCode(t *testing.T) {
	withEachLibrary(t, func(t *testing.T, library *receivertest.Library) {
		run := func(cases []testCase, format, headerType string) {
			for _, c := range cases {
				r := c.build(format)
				r.HeaderType, r.Options.Store = headerType, r.eventID
				what := fmt.Sprintf("%s (%s, %s headers)", c.name, format, headerType)
				got := library.Verify(r.Call)
				expect(t, what, got, c.want)
				checkOutcome(t, what, r, got)
			}
		}
		for _, format := range []string{void, quorvyn} {
			run(table(format), format, library.HeaderTypes[0])
			for _, headerType := range library.HeaderTypes[1:] {
				run(headerTable(format), format, headerType)
			}
		}
		run(largeCases, void, library.HeaderTypes[0])
	})
}

func checkOutcome(t *testing.T, what string, r *request, got receivertest.Outcome) {
	t.Helper()
	if got.Code == accepted {
		if got.EventID != r.eventID || got.Format != r.format || fmt.Sprint(got.Timestamp) != r.stamp || !reflect.DeepEqual(got.Snapshot, r.verified) {
			t.Errorf("%s: got %+v, want the event %s at %s with the snapshot %q", what, got, r.eventID, r.stamp, r.verified)
		}
	} else if m := got.Message; m == "" || !fitForLog(m) {
		t.Errorf("%s: the message %.600q is not fit for a log", what, m)
	}
}

func fitForLog(message string) bool {
	return len(message) <= 500 && !strings.ContainsFunc(message, unicode.IsControl) && !strings.Contains(message, sharedSecret)
}

func TestSamplesAnswerEveryCaseWithItsStatus(t *testing.T) {
	inEachLanguage(t, func(t *testing.T, language receivertest.Language) {
		options := sampleOptions()
		address := receivertest.StartSample(t, language, options.Secrets[0], options.Pinned[0])
		ran := 0
		for _, c := range slices.Concat(largeCases, table(void)) {
			r := c.build(void)
			if !reflect.DeepEqual(r.Options, options) {
				continue
			}
			ran++
			wantStatus(t, c.name, address, r, c.status())
		}
		if ran < 100 {
			t.Errorf("only %d cases apply to the samples", ran)
		}
		wantStatus(t, "quorvyn headers", address, newRequest(quorvyn), http.StatusUnauthorized)
		wantStatus(t, "another path", address+"s", newRequest(void), http.StatusNotFound)
		wantStatus(t, "a genuine request after all the others", address, newRequest(void), http.StatusOK)
	})
}

func wantStatus(t *testing.T, what, address string, r *request, want int) {
	t.Helper()
	if status, reply, err := post(address, r); status != want {
		t.Errorf("%s: got %d %.200q (%v), want %d", what, status, reply, err, want)
	}
}

// post writes the request itself, because net/http would tidy the headers' names and order.
func post(address string, r *request) (status int, reply []byte, err error) {
	target := must(url.Parse(address))
	conn, err := net.Dial("tcp", target.Host)
	if err != nil {
		return 0, nil, err
	}
	defer func() { _ = conn.Close() }()
	_ = conn.SetDeadline(time.Now().Add(bintest.Patience))
	head := fmt.Appendf(nil, "POST %s HTTP/1.1\r\nHost: %s\r\nContent-Length: %d\r\n", target.Path, target.Host, len(r.Body))
	for _, h := range r.Headers {
		head = fmt.Appendf(head, "%s: %s\r\n", h[0], h[1])
	}
	// A server may answer, and stop reading, before an oversized body has been sent.
	go func() {
		_, _ = io.Copy(conn, io.MultiReader(bytes.NewReader(append(head, "\r\n"...)), bytes.NewReader(r.Body)))
	}()
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return 0, nil, err
	}
	defer func() { _ = response.Body.Close() }()
	reply, err = io.ReadAll(response.Body)
	return response.StatusCode, reply, err
}

func TestSnapshotVerifiesOnItsOwn(t *testing.T) {
	withEachLibrary(t, func(t *testing.T, library *receivertest.Library) {
		r := newRequest(void)
		r.useList()
		for want, signature := range map[string]object{
			accepted:                 retired.signSnapshot(snapshot),
			"revoked_key":            revoked.signSnapshot(snapshot),
			"unknown_key":            stranger.signSnapshot(snapshot),
			"bad_snapshot_signature": active.signSnapshot(snapshot[1:]),
			"unsupported_algorithm":  {"alg": "none", "keyId": active.id, "sig": ""},
			"malformed_snapshot":     {"alg": "ed25519", "keyId": active.id, "sig": "AA=="},
		} {
			r.Body, r.Signature = snapshot, encode(signature)
			expect(t, "a snapshot", library.Verify(r.Call), want)
		}
	})
}

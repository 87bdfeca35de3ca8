//go:build deploy

package deploy

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	"github.com/voidkeys/voidkeys/internal/testenv/kmstest"
	"github.com/voidkeys/voidkeys/internal/testenv/witnesstest"
)

// filterTerm is as much of CloudWatch's pattern language as the filters use, in (A && B) || (C).
var filterTerm = regexp.MustCompile(`^\$\.(\w+) = "([^"]+)"$`)

// counts reports whether a metric filter would count a line of the process.
func (c *cluster) counts(t *testing.T, metric string, k task, p *bintest.Process) bool {
	t.Helper()
	filter := fmt.Sprintf("aws_cloudwatch_log_metric_filter.this[%q]", metric)
	if c.resources.text(t, filter, "log_group_name") != c.logGroup(t, k) {
		return false
	}
	for terms := range strings.SplitSeq(strings.Trim(c.resources.text(t, filter, "pattern"), "{( )}"), ") || (") {
		lines := p.Logs("")
		for term := range strings.SplitSeq(terms, " && ") {
			match := filterTerm.FindStringSubmatch(term)
			if match == nil {
				t.Fatalf("cannot evaluate %s in the filter for %s", term, metric)
			}
			want := wildcard(match[2])
			lines = slices.DeleteFunc(lines, func(line map[string]any) bool { return !want.MatchString(fmt.Sprint(line[match[1]])) })
		}
		if len(lines) > 0 {
			return true
		}
	}
	return false
}

func (c *cluster) logGroup(t *testing.T, k task) string {
	return c.resources.text(t, fmt.Sprintf("aws_cloudwatch_log_group.task[%q]", k.name), "name")
}

func (c *cluster) awaitCount(t *testing.T, metric string, k task, p *bintest.Process) {
	t.Helper()
	bintest.Eventually(t, "a line that "+metric+" counts", func() bool { return c.counts(t, metric, k, p) })
}

func (k task) databaseSize(t *testing.T) (bytes int64) {
	conn, err := pgx.Connect(t.Context(), fmt.Sprintf("postgres://voidkeys@%s%s?sslmode=disable", k.database.Address, k.database.url.Path))
	check(t, err)
	defer func() { _ = conn.Close(t.Context()) }()
	check(t, conn.QueryRow(t.Context(), `SELECT pg_database_size(current_database())`).Scan(&bytes))
	return bytes
}

// The restore's test has the alarms for revocations, a rollback and a suspension.
func alarmsHearOfEachFault(t *testing.T, c *cluster, token string, witness *witnesstest.Witness) {
	serve := c.task(t, "serve").with("VOIDKEYS_KMS_RECHECK=100ms")
	server := serve.start().Listening().Ready()
	awaitReceipt(t, server.Client(""), server.Client(token).Sign([]byte("healthy")), "")
	for _, metric := range []string{
		"KMSRefused", "RowFailed", "RolledBack", "LedgerFailing", "LedgerDamaged", "MirrorFailing", "WitnessFailing", "TokenSlowed", "StorageLow",
		"NotSigning", "WithoutMirror", "Suspended", "MirrorMended", "RevokedTokenUsed", "KeyRevoked", "TokenRevoked",
	} {
		if c.counts(t, metric, serve, server.Process) {
			t.Errorf("%s counts a line of a healthy server", metric)
		}
	}

	c.kms.Fail(kmstest.Deny)
	starting := serve.start()
	c.awaitCount(t, "KMSRefused", serve, server.Process)
	c.awaitCount(t, "KMSRefused", serve, starting)
	starting.Kill()
	c.kms.Heal()
	server.Stop()

	altered := serve.onCopy(t, "altered", `UPDATE tokens SET name = 'other'`, `UPDATE ledger_entries SET entries = '{}' WHERE first_index = 0`)
	p := altered.with("VOIDKEYS_LEDGER_MIRROR=", "VOIDKEYS_WITNESS=").start()
	c.awaitCount(t, "RowFailed", serve, p)
	c.awaitCount(t, "LedgerDamaged", serve, p)
	p.Kill()

	stuck := serve.onCopy(t, "stuck", `ALTER TABLE ledger_entries ADD CHECK (false) NOT VALID`)
	server = stuck.with("VOIDKEYS_LEDGER_MIRROR=", "VOIDKEYS_WITNESS=").start().Listening().Ready()
	server.Client(token).Post("/api/sign", []byte("unrecorded")).Want(http.StatusServiceUnavailable)
	c.awaitCount(t, "LedgerFailing", serve, server.Process)
	server.Kill()

	server = serve.with(fmt.Sprintf("VOIDKEYS_MAX_STORE_SIZE=%dKiB", serve.databaseSize(t)>>10+1024)).start().Listening().Ready()
	large := map[string]any{"type": "a.b", "data": strings.Repeat("x", 200<<10)}
	server.Client(token).Post("/api/projects/void/events", large).Want(http.StatusTooManyRequests)
	c.awaitCount(t, "TokenSlowed", serve, server.Process)
	server.Stop()

	refuse := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) })
	s3 := httptest.NewServer(refuse)
	defer s3.Close()
	witness.Instead.Store(&refuse)
	defer witness.Instead.Store(nil)
	serve.site.Run("token", "create", "--name=unwitnessed", "--scope=read").OK()
	server = serve.with("AWS_ENDPOINT_URL_S3="+s3.URL, "VOIDKEYS_MAX_STORE_SIZE=1kB").start().Listening()
	c.awaitCount(t, "NotSigning", serve, server.Process)
	serve.site.Run("resume", "--without-mirror", "--yes").OK()
	c.awaitCount(t, "WithoutMirror", serve, server.Process)
	server.Client(token).Post("/api/sign", []byte("no room")).Want(http.StatusServiceUnavailable)
	for _, metric := range []string{"MirrorFailing", "WitnessFailing", "StorageLow"} {
		c.awaitCount(t, metric, serve, server.Process)
	}
	server.Stop()
}

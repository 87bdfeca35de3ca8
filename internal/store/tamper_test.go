package store_test

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
	"github.com/voidkeys/voidkeys/internal/delivery/event"
	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/signer"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/db"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
	"github.com/voidkeys/voidkeys/internal/wire"
	"github.com/voidkeys/voidkeys/internal/wire/secret"
)

// scene is a store with three projects, of which "victim" and "donor" may be tampered with, and a
// replica that was running before that.
type scene struct {
	*Fixture
	warm    view
	lists   map[string][]byte
	tokens  map[string][]byte
	callers map[string]acl.Caller
}

func newScene(t *testing.T, s *Fixture) *scene {
	sc := &scene{Fixture: s, lists: map[string][]byte{}, tokens: map[string][]byte{}, callers: map[string]acl.Caller{}}
	for _, name := range []string{"victim", "donor", "bystander"} {
		sc.lists[name] = Must(s.Projects.Create(t.Context(), acl.Operator, project.Spec{Name: name})).KeyList(s.Now()).JSON()
		sc.callers[name], sc.tokens[name] = s.Token(acl.Operator, name, acl.Admin)
	}
	sc.warm = Must(load(t, s.Open()))
	return sc
}

// targets has, for each authenticated table, the row to alter and what must hold afterwards.
var targets = map[string]struct {
	row   string
	check func(*scene, *testing.T)
}{
	"store":    {`1 = 1`, (*scene).storeIsRefused},
	"projects": {`name = 'victim'`, (*scene).ringIsRefused},
	"keys":     {`project = 'victim'`, (*scene).ringIsRefused},
	"tokens":   {`project = 'victim'`, (*scene).tokenIsRefused},
	"audit":    {`seq = 3`, (*scene).thirdRecordIsNamed},

	// That such a row resumes nothing is tested with the instance.
	"suspension": {`1 = 1`, damageIn("suspension")},

	// That such a row admits nobody is tested with the sessions.
	"sessions": {`1 = 1`, damageIn("sessions")},

	// That such a row sends nothing is tested with the webhooks.
	"endpoints":       {`1 = 1`, damageIn("endpoints")},
	"events":          {`1 = 1`, damageIn("events")},
	"event_summaries": {`1 = 1`, damageIn("event_summaries")},
	"deliveries":      {`1 = 1`, damageIn("deliveries")},
	"tenant_pauses":   {`1 = 1`, damageIn("tenant_pauses")},
	"stopped_tokens":  {`1 = 1`, damageIn("stopped_tokens")},
}

// addWebhookRows gives each webhook table one row with no null in it, and sends nothing.
func addWebhookRows(t *testing.T, s *Fixture) {
	ctx, opts := t.Context(), instance.DefaultRunOptions()
	opts.AutoRotate, opts.Delivery.Deliver = false, false
	opts.Delivery.Lookup = func(context.Context, string) ([]netip.Addr, error) { return nil, errors.New("no such host") }
	backend, stop, err := s.Open().Start(ctx, opts)
	if err != nil {
		t.Fatal(err)
	}
	defer stop()
	e, _, err := backend.Webhooks.CreateEndpoint(ctx, acl.Operator, "void", endpoint.Spec{
		URL: new("https://receiver.example/"), Headers: endpoint.HeaderSpec{Set: true, Values: map[string]secret.Value{"X-Key": secret.Text("x")}},
	}, secret.Value{})
	if err == nil {
		_, _, err = backend.Webhooks.RotateSecret(ctx, acl.Operator, "void", e.ID, secret.Value{}, time.Time{}, false)
	}
	if err != nil {
		t.Fatal(err)
	}
	event := Must(event.Parse([]byte(`{"type":"a","document":{"snapshotBytes":"aGk="}}`), event.Limits{Depth: 2, Snapshot: 2}))
	Must(backend.Webhooks.Publish(ctx, acl.Operator, "void", event))
	Must(backend.Webhooks.PauseTenant(ctx, acl.Operator, "void", "acme", "unpaid"))
	stolen, _ := s.Token(acl.Operator, "void", acl.Publish)
	Must(s.Tokens.Revoke(ctx, acl.Operator, stolen.ID, true))
}

func damageIn(table string) func(*scene, *testing.T) {
	return func(sc *scene, t *testing.T) {
		Refused(t, errors.Join(sc.Damage(t.Context())...), acl.IntegrityFailure, "of table "+table)
	}
}

func TestNoAlteredColumnIsPublishedAcceptedOrSigned(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		addWebhookRows(t, s)
		Must(0, s.Store.Change(t.Context(), acl.Operator, store.EndSuspension))
		reader, _ := s.Token(acl.Operator, "void", acl.Read)
		_, _, err := s.Sessions.StartToken(t.Context(), reader)
		Must(0, err)
		sc, columns := newScene(t, s), authenticatedColumns(t, s)
		if len(columns) != len(targets) {
			t.Fatalf("the schema authenticates %v; give each of these tables a target", columns)
		}
		for table, target := range targets {
			repair := s.Keep(table)
			for _, column := range columns[table] {
				t.Run(table+"."+column, func(t *testing.T) {
					sc.suffer(t, func() { alter(t, s, table, column, target.row) }, target.check, repair)
				})
			}
		}
	})
}

func TestRowsSwappedBetweenProjectsAreRefused(t *testing.T) {
	swap := func(table, column string) []string {
		rename := func(from, to string) string {
			return fmt.Sprintf(`UPDATE %s SET %s = '%s' WHERE %[2]s = '%[4]s'`, table, column, to, from)
		}
		return []string{rename("victim", "aside"), rename("donor", "victim"), rename("aside", "donor")}
	}
	Each(t, func(t *testing.T, s *Fixture) {
		sc, repair := newScene(t, s), s.Keep("projects", "keys", "tokens")
		for name, attack := range map[string]struct {
			statements []string
			check      func(*scene, *testing.T)
		}{
			"projects":           {swap("projects", "name"), (*scene).ringIsRefused},
			"keys":               {swap("keys", "project"), (*scene).ringIsRefused},
			"projects with keys": {append(swap("projects", "name"), swap("keys", "project")...), (*scene).ringIsRefused},
			"tokens":             {swap("tokens", "project"), (*scene).tokenIsRefused},
			"key material": {[]string{`UPDATE keys SET (public_key, wrapped_seed, mac) =
				(SELECT public_key, wrapped_seed, mac FROM keys WHERE project = 'donor') WHERE project = 'victim'`}, (*scene).ringIsRefused},
		} {
			t.Run(name, func(t *testing.T) { sc.suffer(t, func() { s.SQL(attack.statements...) }, attack.check, repair) })
		}
	})
}

// suffer checks an attack, and that the running replica heals once it is undone.
func (sc *scene) suffer(t *testing.T, attack func(), check func(*scene, *testing.T), repair func()) {
	lap := func() { refresh(t, sc.warm, true); refresh(t, sc.warm, true) }
	defer func() {
		repair()
		lap()
		if sc.warm.Faults() != 0 {
			t.Errorf("%d faults outlast the repair", sc.warm.Faults())
		}
		sc.serves(t, sc.warm, "victim")
	}()
	attack()
	lap()
	check(sc, t)
	sc.serves(t, sc.warm, "bystander")
}

func (sc *scene) sign(ctx context.Context, v view, name string) error {
	sign := signer.New(signer.Config{Store: v.Store, View: v.View, Ledger: ledger.NewRecorder(v.Ledger), Wrappers: v.Wrappers, MaxStale: time.Hour})
	_, err := sign.Sign(ctx, acl.Operator, name, []wire.Snapshot{wire.SnapshotOf([]byte("hello"))}, func(context.Context, signer.Made) error { return nil })
	return err
}

func (sc *scene) publishes(t *testing.T, v view, name string) {
	t.Helper()
	if got := Must(v.Project(t.Context(), name)).Published(v.Now()).Keys.Body; !bytes.Equal(got, sc.lists[name]) {
		t.Errorf("%s publishes %s, want %s", name, got, sc.lists[name])
	}
}

func (sc *scene) serves(t *testing.T, v view, name string) {
	t.Helper()
	sc.publishes(t, v, name)
	Must(v.Authenticate(t.Context(), sc.tokens[name]))
	if err := sc.sign(t.Context(), v, name); err != nil {
		t.Error(err)
	}
}

// cold starts a replica on the damaged store. Both replicas must have noticed.
func (sc *scene) cold(t *testing.T) view {
	t.Helper()
	cold := Must(load(t, sc.Open()))
	if sc.warm.Faults() == 0 || cold.Faults() == 0 {
		t.Errorf("the running replica counts %d faults, and a new one %d", sc.warm.Faults(), cold.Faults())
	}
	sc.serves(t, cold, "bystander")
	return cold
}

func (sc *scene) storeIsRefused(t *testing.T) {
	if sc.warm.Faults() != 1 {
		t.Errorf("the running replica counts %d faults", sc.warm.Faults())
	}
	in, err := instance.Open(t.Context(), sc.Config)
	if err == nil {
		defer in.Close()
		_, err = load(t, in)
	}
	if err == nil {
		t.Error("a replica started")
	}
}

func (sc *scene) ringIsRefused(t *testing.T) {
	sc.publishes(t, sc.warm, "victim")
	Refused(t, sc.warm.Current(Must(sc.warm.Project(t.Context(), "victim")), sc.Now().Add(61*time.Minute)), acl.IntegrityFailure)
	cold := sc.cold(t)
	for p := range cold.View.Projects() {
		if name := p.Name(); name != "void" && name != "donor" && name != "bystander" {
			t.Errorf("a new replica publishes %s", name)
		}
	}
	if sc.sign(t.Context(), cold, "victim") == nil {
		t.Error("a new replica signs")
	}
	if _, err := sc.Projects.Rotate(t.Context(), acl.Operator, "victim", project.WithNotice); err == nil {
		t.Error("a rotation built on the altered ring")
	}
}

func (sc *scene) tokenIsRefused(t *testing.T) {
	for _, v := range []view{sc.warm, sc.cold(t)} {
		if caller, err := v.Authenticate(t.Context(), sc.tokens["victim"]); err == nil {
			t.Errorf("accepted as %+v", caller)
		}
	}
	if _, err := sc.Projects.Rotate(t.Context(), sc.callers["victim"], "victim", project.WithNotice); err == nil {
		t.Error("the token made a change")
	}
}

func (sc *scene) thirdRecordIsNamed(t *testing.T) {
	_, err := sc.Store.VerifyAudit(t.Context(), acl.Operator)
	Refused(t, err, acl.IntegrityFailure, "audit record 3 ")
}

// authenticatedColumns reads from the schema the columns of each table that has a MAC.
func authenticatedColumns(t *testing.T, s *Fixture) map[string][]string {
	query := `SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c WHERE t.type = 'table'`
	if s.Config.DatabaseURL != "" {
		query = `SELECT table_name, column_name FROM information_schema.columns WHERE table_schema = current_schema()`
	}
	all, authenticated := map[string][]string{}, map[string][]string{}
	Must(db.Get(t.Context(), s.Store.DB(), func(tx *db.Tx) (any, error) {
		return nil, tx.Each(func(rows *sql.Rows) error {
			var table, column string
			err := rows.Scan(&table, &column)
			all[table] = append(all[table], column)
			return err
		}, query)
	}))
	for table, columns := range all {
		ledgers := strings.HasPrefix(table, "ledger") || table == "kept" || table == "cosignatures" // the ledger's own tests alter those
		if slices.Contains(columns, "mac") && !ledgers {
			authenticated[table] = columns
		}
	}
	return authenticated
}

// alter gives one column of one row another value of its type.
func alter(t *testing.T, s *Fixture, table, column, row string) {
	err := s.Store.DB().Write(t.Context(), func(tx *db.Tx) error {
		value := Must(db.Value[any](tx, fmt.Sprintf(`SELECT %s FROM %s WHERE %s`, column, table, row)))
		switch v := value.(type) {
		case int64:
			value = v + 1000
		case bool:
			value = !v
		case string:
			value = v + "x"
		case nil: // only binary columns may be null
			value = []byte{1}
		case []byte:
			if len(v) == 0 {
				v = []byte{0}
			}
			v[len(v)-1] ^= 1
			value = v
		default:
			return fmt.Errorf("no way to alter a %T", v)
		}
		_, err := tx.Exec(fmt.Sprintf(`UPDATE %s SET %s = $1 WHERE %s`, table, column, row), value)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

package verify_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	. "github.com/voidkeys/voidkeys/internal/testenv/evidencetest"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
	"github.com/voidkeys/voidkeys/internal/testenv/witnesstest"
)

// lawyer has the snapshots of a history and nothing else: no signature, no store and no server.
type lawyer struct {
	*bintest.Site
	t *testing.T
}

var snapshots = []string{Kept, Withdrawn, KeptLater, Rotated, Genuine}

func newLawyer(t *testing.T) lawyer {
	l := lawyer{bintest.New(t), t}
	for _, name := range snapshots {
		l.Write(name, Snapshot(name))
	}
	return l
}

func (l lawyer) verify(evidence []byte, args ...string) *bintest.Process {
	return l.Run(append([]string{"verify", "--evidence", l.Write("evidence", evidence)}, args...)...)
}

// expect requires the whole of a command's output to match some lines.
func (l lawyer) expect(command *bintest.Process, status int, lines ...string) {
	l.t.Helper()
	if command.ExitCode() != status || !regexp.MustCompile(`\A`+strings.Join(lines, `\n`)+`\n\z`).MatchString(command.Stdout()) {
		l.t.Errorf("got status %d and\n%s\nwant %d and\n%s", command.ExitCode(), command.Output(), status, strings.Join(lines, "\n"))
	}
}

const (
	verified = `verified: a snapshot of \d+ bytes, SHA-256 \w{64}, signed by \S+`
	recorded = `recorded: at \S+ by the ledger's clock, for project void, in the ledger \S+`
	keptAt   = `kept: the key is revoked, but its revocation keeps this signature, recorded at \S+ by the ledger's clock`
	listed   = `revocations: known up to \S+ by the ledger's clock`
	live     = `revocations: known up to \S+ by this computer's clock, when --keys was read`
	assumes  = `assumes: the ledger's key was never stolen`
	undated  = `date: not proved.*`
)

// restore moves a signer to a store that is made from its backup, and so to a new ledger key. It returns the evidence, brought up to date there.
func restore(h History) []byte {
	h.Run("ledger", "export", "export").OK()
	h.Run("backup", "backup.jsonl").OK()
	h.Server.Stop()
	h.Env = append(h.Env, "VOIDKEYS_DATA_DIR=restored", "VOIDKEYS_KMS_KEY=file:"+h.Data("wrap.key"))
	h.Run("restore", "backup.jsonl", "--keys", "export/keys/void.json", "--accept-loss").OK()
	h.Run("resume", "--yes").OK()
	h.Serve()
	h.Write("restored.evidence", h.After)
	h.Gather("restored.evidence").Exits(1, "void")
	return h.Read("restored.evidence")
}

func TestOnePinnedKeyGivesTheRightVerdictAfterAnything(t *testing.T) {
	t.Parallel()
	h, l := NewHistory(t), newLawyer(t)
	pinned := []string{h.Key, h.PQKey}
	restored := restore(h)
	h.Gather("fresh.evidence", snapshots...).Exits(1, "void")
	h.Revoke(h.Admin.Keys().Active)
	h.Write("revoked.evidence", restored)
	h.Gather("revoked.evidence").Exits(1, "void")
	h.Server.Stop()

	for _, key := range pinned {
		// What was saved on the day knows of no withdrawal, and says how far it knows.
		l.expect(l.verify(h.Before, "--ledger-key", key, Withdrawn), 0, verified, recorded, listed, assumes)
		for _, evidence := range [][]byte{h.After, restored, h.Read("fresh.evidence")} {
			l.expect(l.verify(evidence, "--ledger-key", key, Rotated), 0, verified, recorded, listed, assumes)
			l.expect(l.verify(evidence, "--ledger-key", key, KeptLater), 0, verified, recorded, keptAt, listed, assumes)
			l.expect(l.verify(evidence, "--ledger-key", key, "."), 1, Withdrawn+`: .*revoked_key.*has withdrawn.*`,
				`verified: 4 of 5 files`, `recorded: from .*`, `kept: 2 of them.*`, listed, assumes)
		}
		l.expect(l.verify(h.Read("revoked.evidence"), "--ledger-key", key, Genuine), 0, verified, recorded, keptAt, listed, assumes)
	}
	l.expect(l.verify(restored, "--ledger-key", h.Key, Genuine), 0, verified, recorded, listed, assumes)
	l.verify(h.After, "--ledger-key", h.Key, Genuine).Exits(1, "--ledger-key does not vouch")
}

func TestTrustNeverComesFromTheEvidence(t *testing.T) {
	t.Parallel()
	h, l := NewHistory(t), newLawyer(t)
	l.expect(l.verify(h.After, Genuine), 1, `claims: to hold 5 signatures of project void`, `claims: to come from .*`, `claims: to know .*`, `proved: nothing.*`)
	l.verify(h.After, "--ledger-key", h.Key, "--project", "news", Genuine).Exits(1, "name it with --project")

	// A live list has the last word, even against the ledger's own key.
	forged, stolenKey := Forge(t, h.After, time.Date(2019, 3, 1, 0, 0, 0, 0, time.UTC))
	l.verify(forged, "--ledger-key", h.Key, Withdrawn).Exits(1, "does not vouch")
	l.expect(l.verify(forged, "--ledger-key", stolenKey, Withdrawn), 0, verified, recorded, listed, assumes)
	for _, evidence := range [][]byte{forged, h.Before} {
		l.verify(evidence, "--keys", h.KeysURL, Withdrawn).Exits(1, "has withdrawn")
	}
	l.verify(forged, "--keys", h.KeysURL, "--ledger-key", stolenKey, Withdrawn).Exits(1, "has withdrawn")
	l.expect(l.verify(forged, "--keys", h.KeysURL, Genuine), 0, verified, undated, live)
	l.expect(l.verify(h.Before, "--keys", h.KeysURL, KeptLater), 0, verified, keptAt, live)

	// A withdrawal that only the file knows counts too, and its unsigned list proves no date.
	stale := l.Write("stale", []byte(Unrevoked(t, string(h.Admin.Get("/api/keys").Body))))
	l.verify(h.After, "--keys", stale, Withdrawn).Exits(1, "by the evidence's key list", "has withdrawn")
	l.expect(l.verify(h.After, "--keys", stale, Kept), 0, verified, `kept: [^0-9]*`, undated, `revocations: only those in .*`)

	current := l.Write("current", h.Admin.Get("/api/keys").Body)
	l.verify(h.Before, "--keys", current, KeptLater).Exits(1, "bring it up to date")

	early, stolenKey := Forge(t, h.After, time.Now().Add(time.Hour))
	l.verify(early, "--ledger-key", stolenKey, Genuine).Exits(1, "a date in the future")
}

func TestEvidenceIsCheckedHoweverItsFilesWereSaved(t *testing.T) {
	t.Parallel()
	h, l := NewHistory(t), newLawyer(t)
	text := string(h.After)
	for _, saved := range []string{
		"\uFEFF" + strings.ReplaceAll(text, "\n", " \r\n"),
		"Subject: the evidence\n\n> " + strings.ReplaceAll(text, "\n", "\n> ") + "\n-- \nSent from a phone",
		Must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(text, "\n", "\r\n"))),
	} {
		l.expect(l.verify([]byte(saved), "--ledger-key", h.PQKey, Kept), 0, verified, recorded, keptAt, listed, assumes)
	}
	verify := func(args ...string) *bintest.Process {
		return l.verify(h.After, append(args, "--ledger-key", h.Key)...)
	}

	body := fmt.Sprintf(`{"document":{"snapshotBytes":%q,"snapshotSignature":%s}}`, base64.StdEncoding.EncodeToString(Snapshot(Genuine)), h.Read(Genuine+".sig"))
	l.expect(verify(l.Write("body.json", []byte(body))), 0, verified, recorded, listed, assumes)
	verify(l.Write("crlf", []byte("This is "+Genuine+".\r\n"))).Exits(1, "no signature of this snapshot", "from LF to CRLF")
	verify("missing").Exits(1, "missing: no such file")
	Must(0, os.Mkdir(l.Path("empty"), 0o700))
	verify("empty").Exits(1, "nothing was verified")
	l.Write(Genuine+".sig", h.Read(Rotated+".sig"))
	verify(Genuine).Exits(1, "not the signature that was saved with it")

	h.Run("sign", "--url", h.Server.URL, "--token", h.AdminToken(), "--manifest", "manifest", Genuine).OK()
	verify("--manifest", h.Path("manifest")).Exits(1, "its last seal is not valid", "the evidence has no signature")
	h.Gather("sealed.evidence", "--manifest", "manifest").OK()
	l.expect(l.verify(h.Read("sealed.evidence"), "--ledger-key", h.Key, "--manifest", h.Path("manifest")), 0, `verified: 1 of 1 files`, `seal: .*`, `recorded: from .*`, listed, assumes)
}

func TestCosignatureCountsOnlyForAWitnessThatIsNamed(t *testing.T) {
	t.Parallel()
	witness, l := witnesstest.Start(t), newLawyer(t)
	s := Start(t, "--witness", witness.Flag())
	name, _, _ := strings.Cut(witness.Key, "+")
	path := "/api/receipts/" + base64.RawURLEncoding.EncodeToString(s.Sign(Genuine).Sig) + "?witness=" + name
	s.Server.Await("the cosignature", func() bool { return s.Admin.Get(path).Status == http.StatusOK })
	s.Gather("evidence", Genuine).OK()
	verify := func(args ...string) *bintest.Process {
		return l.verify(s.Read("evidence"), append(args, "--ledger-key", s.PQKey, Genuine)...)
	}
	l.expect(verify(), 0, verified, recorded, listed, assumes)
	l.expect(verify("--witness", witness.Key), 0, verified, recorded, `witnessed: at \S+ by `+name+`, by its own clock`, listed, assumes)
	verify("--witness", witnesstest.Start(t).Key).Exits(1, "no cosignature")
}

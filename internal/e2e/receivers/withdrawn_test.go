package receivers

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/voidkeys/voidkeys/internal/testenv/receivertest"
)

// Places in a ledger in which a token leaked. Only the first cleanSize entries are from before that.
const (
	beforeLeak = iota // by the token that leaked later
	firstForgery
	duringLeak
	sharedByThief // the thief and an honest caller signed the same bytes
	wrongArticle  // withdrawn by its hash
	sharedByHonest
	copied
	byNobody
	secondForgery
	afterRevocation
	leakSize

	cleanSize = firstForgery
	laterSize = afterRevocation
)

const leakedToken = "tok_leaked"

// contentAt is the snapshot that an entry of the leak records.
func contentAt(index int64) []byte {
	if index == sharedByHonest {
		index = sharedByThief
	}
	return fmt.Appendf(nil, "article %d", index)
}

var leak = func() *ledger {
	byThief := object{"actor": leakedToken}
	changes := map[int64]object{
		beforeLeak: byThief, firstForgery: byThief, sharedByThief: byThief, secondForgery: byThief,
		copied:   {"copyOf": retired.signSnapshot(contentAt(copied))["sig"]},
		byNobody: {"actor": nil},
	}
	var entries [][]byte
	for index := range int64(leakSize) {
		entries = append(entries, entryOf(revoked, contentAt(index), changes[index]))
	}
	return newLedger(entries...)
}()

var (
	wrongDigest = fmt.Sprintf("%x", sha256.Sum256(contentAt(wrongArticle)))
	ofSnapshot  = object{"sha256": wrongDigest}
	ofActor     = object{"actor": leakedToken, "from": firstForgery}
	cleanStart  = keptOf(leak.tree(cleanSize))
)

func laterExcept(exceptions ...any) object {
	return object{"size": laterSize, "root": leak.tree(laterSize).Hash.String(), "except": exceptions}
}

func listWithdrawing(kept, later any) string {
	entry := revoked.revokedEntry(kept)
	entry["keptLater"] = later
	if kept == nil {
		delete(entry, "kept")
	}
	return listRevoking(entry)
}

var afterWithdrawal = listWithdrawing(cleanStart, laterExcept(ofActor, ofSnapshot))

// leakReceipt is what a server gives for a signature in standard base64: an entry that stands, if there is one.
func leakReceipt(sig string, size int64) (receipt string) {
	for index := range min(size, leakSize) {
		if revoked.signSnapshot(contentAt(index))["sig"] == sig {
			receipt = leak.receipt(index, size)
		}
	}
	return receipt
}

func serveLeak(w http.ResponseWriter, r *http.Request) {
	size, _ := strconv.ParseInt(r.URL.Query().Get("size"), 10, 64)
	sig, _ := base64.RawURLEncoding.DecodeString(strings.TrimPrefix(r.URL.Path, projectPath+"receipts/"))
	if receipt := leakReceipt(base64.StdEncoding.EncodeToString(sig), size); receipt != "" {
		reply(http.StatusOK, receipt)(w, r)
		return
	}
	reply(http.StatusNotFound, notRecorded)(w, r)
}

const (
	actorWithdrawn    = "has withdrawn this signature"
	snapshotWithdrawn = "has withdrawn this snapshot"
	notKept           = "not among those that are kept"
	nothingKept       = "nothing that it signed is kept"
)

// A withdrawalCase verifies the snapshot of one entry of the leak, holding that entry's receipt for a tree.
type withdrawalCase struct {
	name, list    string
	entry, held   int64  // held is 0 for no receipt
	saved, online string // why it is refused with a saved list, and with a key set
	fetched       int64  // the size that the key set asks for, if any
}

func withdrawalCases() []withdrawalCase {
	const noReceipt = "no receipt was given"
	list, noKept := afterWithdrawal, listWithdrawing(nil, laterExcept(ofActor, ofSnapshot))
	from := func(index string) string {
		return listWithdrawing(cleanStart, laterExcept(object{"actor": leakedToken, "from": jsontext.Value(index)}))
	}
	twice := listWithdrawing(cleanStart, laterExcept(object{"actor": leakedToken, "from": secondForgery}, ofActor))
	tooMuchKept := listWithdrawing(keptOf(leak.tree(duringLeak)), laterExcept(ofActor))
	cases := []withdrawalCase{
		{"before the leak, in kept", list, beforeLeak, cleanSize, passes, passes, 0},
		{"before the leak, in keptLater", list, beforeLeak, laterSize, passes, passes, 0},
		{"honest", list, duringLeak, laterSize, passes, passes, 0},
		{"honest, with no receipt", list, duringLeak, 0, noReceipt, passes, laterSize},
		{"honest, with the receipt of its day", list, duringLeak, duringLeak + 1, wrongTree, passes, laterSize},
		{"a copy by the queue", list, copied, laterSize, passes, passes, 0},
		{"an entry with no actor", list, byNobody, laterSize, passes, passes, 0},
		{"the first forgery", list, firstForgery, laterSize, actorWithdrawn, actorWithdrawn, laterSize},
		{"the last forgery, with no receipt", list, secondForgery, 0, noReceipt, actorWithdrawn, laterSize},
		{"a withdrawn hash", list, wrongArticle, laterSize, snapshotWithdrawn, snapshotWithdrawn, 0},
		{"a withdrawn hash, with no receipt", list, wrongArticle, 0, snapshotWithdrawn, snapshotWithdrawn, 0},
		{"signed by both, with the honest entry", list, sharedByHonest, laterSize, passes, passes, 0},
		{"signed by both, with the thief's entry", list, sharedByThief, laterSize, actorWithdrawn, passes, laterSize},
		{"after the tree", list, afterRevocation, leakSize, wrongTree, notKept, laterSize},
		{"no kept, and honest", noKept, duringLeak, laterSize, passes, passes, 0},
		{"no kept, and its receipt", noKept, beforeLeak, cleanSize, wrongTree, passes, laterSize},
		{"no kept, and a forgery", noKept, firstForgery, laterSize, actorWithdrawn, actorWithdrawn, laterSize},
		{"no kept, and an unknown exception", listWithdrawing(nil, laterExcept(object{"day": 1})), duringLeak, laterSize, nothingKept, nothingKept, 0},
		{"a damaged kept", listWithdrawing("all", laterExcept(ofActor)), duringLeak, laterSize, passes, passes, 0},
		{"a kept that holds a forgery", tooMuchKept, firstForgery, duringLeak, actorWithdrawn, actorWithdrawn, laterSize},
		{"no exceptions", listWithdrawing(cleanStart, laterExcept()), firstForgery, laterSize, passes, passes, 0},
		{"one actor twice", twice, firstForgery, laterSize, actorWithdrawn, actorWithdrawn, laterSize},
		{"from 0", from("0"), firstForgery, laterSize, actorWithdrawn, actorWithdrawn, laterSize},
		{"from 1.0", from("1.0"), firstForgery, laterSize, actorWithdrawn, actorWithdrawn, laterSize},
		{"from the next entry", from("2"), firstForgery, laterSize, passes, passes, 0},
		{"from the highest index", from("9007199254740991"), firstForgery, laterSize, passes, passes, 0},
	}
	for _, later := range notUnderstood() {
		name, list := string(encode(later)), listWithdrawing(cleanStart, later)
		cases = append(cases,
			withdrawalCase{"kept counts beside " + name, list, beforeLeak, cleanSize, passes, passes, 0},
			withdrawalCase{"nothing is kept by " + name, list, duringLeak, laterSize, wrongTree, notKept, cleanSize})
	}
	return cases
}

// notUnderstood returns values of "keptLater" that leave "kept" to count alone.
func notUnderstood() []any {
	values := []any{nil, "all", []any{laterExcept()}, object{}}
	for _, change := range []struct {
		member string
		value  any
	}{
		{"until", "2026-06-15T10:00:00Z"}, {"unless", nil}, {"except", nil}, {"except", ofActor},
		{"size", 0}, {"size", 9.5}, {"size", "9"}, {"size", 1 << 53}, {"root", nil}, {"root", "AAAA"},
	} {
		later := laterExcept(ofActor)
		later[change.member] = change.value
		values = append(values, later)
	}
	exceptions := []any{
		nil, wrongDigest, []any{ofActor}, object{}, object{"project": "void"},
		object{"sha256": strings.ToUpper(wrongDigest)}, object{"sha256": wrongDigest[1:]}, object{"sha256": wrongDigest + "\n"},
		object{"sha256": nil}, object{"sha256": []any{wrongDigest}}, object{"SHA256": wrongDigest},
		object{"sha256": wrongDigest, "actor": nil}, object{"sha256": wrongDigest, "from": 1},
		object{"sha256": wrongDigest, "actor": leakedToken, "from": 1}, object{"sha256": "", "actor": leakedToken, "from": 1},
		object{"actor": leakedToken}, object{"actor": "", "from": 1}, object{"actor": 7, "from": 1},
		object{"actor": leakedToken, "from": 1, "to": 2},
	}
	for _, from := range []string{"-1", "1.5", `"1"`, "true", "null", "9007199254740992", "18446744073709551617", "1e999"} {
		exceptions = append(exceptions, object{"actor": leakedToken, "from": jsontext.Value(from)})
	}
	for _, exception := range exceptions {
		values = append(values, laterExcept(ofSnapshot, exception))
	}
	return values
}

func (c withdrawalCase) call(options receivertest.Options) receivertest.Call {
	if c.held == 0 {
		return snapshotCall(options, contentAt(c.entry), "")
	}
	return snapshotCall(options, contentAt(c.entry), leak.receipt(c.entry, c.held))
}

func TestEveryWithdrawalIsJudgedAlike(t *testing.T) {
	withEachVerifier(t, func(t *testing.T, verify verifier) {
		s := startSender(t)
		s.answer(serveLeak)
		for i, c := range withdrawalCases() {
			got := verify(c.call(receivertest.Options{SavedList: c.list}))
			expectCause(t, c.name+", with a saved list", got, codeFor(c.saved, "revoked_key"), c.saved)

			s.publish(c.list)
			got = verify(c.call(receivertest.Options{KeysURL: fmt.Sprint(s.KeysURL, i)})) // a new key set
			expectCause(t, c.name+", with a key set", got, codeFor(c.online, "revoked_key"), c.online)
			if c.fetched == 0 {
				s.expectAsked(t, c.name)
			} else {
				s.expectAsked(t, c.name, receiptPath(contentAt(c.entry), c.fetched))
			}
		}
	})
}

func TestAlteredReceiptEscapesNoException(t *testing.T) {
	genuine := leak.receipt(firstForgery, laterSize)
	encoded := base64.StdEncoding.EncodeToString
	withEachVerifier(t, func(t *testing.T, verify verifier) {
		for name, receipt := range map[string]string{
			"an index before the leak": strings.Replace(genuine, "index 1", "index 0", 1),
			"another actor":            strings.Replace(genuine, encoded(leak.entries[firstForgery]), encoded(entryOf(revoked, contentAt(firstForgery))), 1),
		} {
			got := verify(snapshotCall(receivertest.Options{SavedList: afterWithdrawal}, contentAt(firstForgery), receipt))
			expectCause(t, name, got, "revoked_key", wrongRoot)
		}
	})
}

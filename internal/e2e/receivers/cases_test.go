package receivers

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// A testCase changes a genuine request, and names the code that the change must cause.
type testCase struct {
	name, want string
	change     func(*request)
}

// table returns the cases for a header format.
func table(format string) []testCase {
	return slices.Concat(bodyCases(), snapshotCases(), optionCases(), headerTable(format))
}

// headerTable returns those of them that turn on the headers.
func headerTable(format string) []testCase {
	cases := slices.Concat(headerCases(format), timestampCases(), macCases())
	if format == quorvyn {
		return append(cases, ed25519Cases()...)
	}
	return append(cases,
		testCase{"keys alone cannot check void", "invalid_option", (*request).keysAlone},
		testCase{"void sent to a receiver of quorvyn", "missing_header", func(r *request) { r.Options.Format = quorvyn }},
	)
}

func bodyCases() []testCase {
	body := func(text string) func(*request) { return func(r *request) { r.send(text) } }
	members := func(text string) func(*request) { return func(r *request) { r.members(text) } }
	return []testCase{
		{"genuine", accepted, func(*request) {}},
		{"no document", accepted, members(`"type":"message.created","hubId":"h","data":{}`)},
		{"null document", accepted, members(`"type":"webhook.test","document":null`)},
		{"document that is no object", accepted, members(`"document":["snapshotBytes"]`)},
		{"members of unusual types", accepted, members(`"type":7,"webhookId":[],"occurredAt":"never","tenantId":{}`)},
		{"spacing, escapes and numbers that re-serialising would change", accepted,
			members("\r\n\t\"b\" : 1.0, \"a\":\"\\u00e9<&>\\/\", \"n\":12345678901234567890, \"e\":1E2 ")},
		{"integer too large for a float", accepted, members(`"n":` + strings.Repeat("7", 400))},
		{"text beyond ASCII", accepted, members("\"title\":\"Smörgås 東京 🙂\u2028\"")},
		{"escaped lone surrogate", accepted, members(`"title":"\ud800"`)},
		{"trailing newline, signed", accepted, func(r *request) { r.send(string(r.Body[:len(r.eventID)+8]) + "}\n") }},
		{"trailing newline, added later", "bad_signature", func(r *request) { r.Body = append(r.Body, '\n') }},
		{"re-serialised after signing", "bad_signature", func(r *request) { r.Body = bytes.ReplaceAll(r.Body, []byte(`":`), []byte(`": `)) }},
		{"not UTF-8", "invalid_json", members("\"title\":\"\xff\"")},
		{"surrogate encoded as UTF-8", "invalid_json", members("\"title\":\"\xed\xa0\x80\"")},
		{"bad UTF-8 in place of a signed U+FFFD", "bad_signature", func(r *request) {
			r.members("\"title\":\"\ufffd\"")
			r.Body = bytes.ReplaceAll(r.Body, []byte("\ufffd"), []byte("\xff"))
		}},
		{"UTF-16", "invalid_json", body("{\x00}\x00")},
		{"byte order mark", "invalid_json", body("\ufeff{}")},
		{"empty body", "invalid_json", body("")},
		{"cut short", "invalid_json", body(`{"id":`)},
		{"two values", "invalid_json", body(`{}{}`)},
		{"NaN", "invalid_json", members(`"n":NaN`)},
		{"null", "invalid_json", body(`null`)},
		{"array", "invalid_json", body(`[{}]`)},
		{"string", "invalid_json", body(`"document"`)},
		{"endless nesting", "invalid_json", body(`{"a":` + strings.Repeat("[", 100_000))},
		{"forged, and not JSON either", "bad_signature", func(r *request) { r.Body = []byte("{") }},
	}
}

// largeCases are dear, so they run in one format and one header type.
var largeCases = []testCase{
	{"body at the default limit", accepted, func(r *request) { r.padTo(bodyLimit) }},
	{"body over the default limit", "body_too_large", func(r *request) { r.padTo(bodyLimit + 1) }},
}

func headerCases(format string) []testCase {
	cases := []testCase{
		{"lower-case names", accepted, func(r *request) { r.respell(strings.ToLower) }},
		{"upper-case names", accepted, func(r *request) { r.respell(strings.ToUpper) }},
		{"unrelated header repeated", accepted, func(r *request) { r.add("Via", "a"); r.add("Via", "b") }},
		{"no headers", "missing_header", func(r *request) { r.Headers = nil }},
	}
	names := []string{"X-Void-Timestamp", "X-Void-Signature"}
	if format == quorvyn {
		names = []string{"X-Quorvyn-Timestamp", "X-Quorvyn-Signature", ed25519Header, keyIDHeader}
	}
	for _, name := range names {
		cases = append(cases, []testCase{
			{name + " absent", "missing_header", func(r *request) { r.drop(name) }},
			{name + " empty", "missing_header", func(r *request) { *r.header(name) = "" }},
			{name + " twice", "repeated_header", func(r *request) { r.add(name, *r.header(name)) }},
			{name + " in two spellings", "repeated_header", func(r *request) { r.add(strings.ToLower(name), *r.header(name)) }},
			{name + " right, then wrong", "repeated_header", func(r *request) { r.add(name, "1") }},
			{name + " wrong, then right", "repeated_header", func(r *request) { r.add(name, *r.header(name)); *r.header(name) = "1" }},
			{name + " joined by a proxy", "repeated_header", func(r *request) { *r.header(name) += ", " + *r.header(name) }},
		}...)
	}
	return cases
}

func timestampCases() []testCase {
	aged := func(seconds int64) func(*request) { return func(r *request) { r.aged(seconds) } }
	// The samples read the real clock, so a limit of its own keeps the cases at the very edge from them.
	edge := func(seconds int64) func(*request) {
		return func(r *request) { r.aged(seconds); r.Options.MaxBodyBytes = bodyLimit }
	}
	cases := []testCase{
		{"200 s old", accepted, aged(200)},
		{"200 s ahead", accepted, aged(-200)},
		{"400 s old", "stale_timestamp", aged(400)},
		{"400 s ahead", "future_timestamp", aged(-400)},
		{"300 s old", accepted, edge(300)},
		{"300 s ahead", accepted, edge(-300)},
		{"301 s old", "stale_timestamp", edge(301)},
		{"301 s ahead", "future_timestamp", edge(-301)},
		{"timestamp 0", "stale_timestamp", func(r *request) { r.stamped("0") }},
		{"timestamp of twelve nines", "future_timestamp", func(r *request) { r.stamped("999999999999") }},
		{"timestamp refreshed after signing", "bad_signature", func(r *request) { *r.header(r.stampHeader) = fmt.Sprint(r.now + 1) }},
		{"zero put before the signed timestamp", "bad_signature", func(r *request) { *r.header(r.stampHeader) = "0" + r.stamp }},
		{"timestamp in Arabic digits", "invalid_timestamp", func(r *request) {
			r.stamped(strings.Map(func(digit rune) rune { return digit - '0' + '٠' }, r.stamp))
		}},
	}
	for _, layout := range []string{"%d.0", "%d.5", "%d000", "+%d", "-%d", "%de0", "%#x", "%ds", "0_%d", "%d 1"} {
		cases = append(cases, testCase{"timestamp as " + layout, "invalid_timestamp", func(r *request) { r.stamped(fmt.Sprintf(layout, r.now)) }})
	}
	for _, text := range []string{"NaN", "Infinity", "²", "2026-06-15T10:00:00Z", strings.Repeat("9", 5000)} {
		cases = append(cases, testCase{fmt.Sprintf("timestamp %.20s", text), "invalid_timestamp", func(r *request) { r.stamped(text) }})
	}
	return cases
}

// malformed returns one case for each way of damaging an encoded signature, whatever its alphabet.
func malformed(what, want string, apply func(r *request, damage func(string) string)) (cases []testCase) {
	damages := map[string]func(string) string{
		"of one character":         func(s string) string { return s[:1] },
		"one character short":      func(s string) string { return s[:len(s)-1] },
		"four characters short":    func(s string) string { return s[4:] },
		"one character long":       func(s string) string { return s + "a" },
		"doubled":                  func(s string) string { return s + s },
		"of 6,000 characters":      func(string) string { return strings.Repeat("a", 6000) },
		"with more padding":        func(s string) string { return s + "==" },
		"with junk after it":       func(s string) string { return s + "!" },
		"with a space inside":      func(s string) string { return s[:8] + " " + s[8:] },
		"with a foreign character": func(s string) string { return "*" + s[1:] },
		"as long in characters":    func(s string) string { return "é" + s[1:] },
		"as long in bytes":         func(s string) string { return "é" + s[2:] },
	}
	for _, name := range slices.Sorted(maps.Keys(damages)) {
		cases = append(cases, testCase{what + " " + name, want, func(r *request) { apply(r, damages[name]) }})
	}
	return cases
}

// spareBitSet spells the same 64 bytes another way: their last base64 digit has four unused bits.
func spareBitSet(s string) string { return s[:85] + string(s[85]+1) + s[86:] }

func macCases() []testCase {
	damageMAC := func(r *request, damage func(string) string) {
		*r.header(r.macHeader) = r.macPrefix + damage(strings.TrimPrefix(*r.header(r.macHeader), r.macPrefix))
	}
	prefixed := func(prefix string) func(*request) { return func(r *request) { r.macPrefix = prefix; r.sign() } }
	return append(malformed("HMAC", "malformed_signature", damageMAC), []testCase{
		{"HMAC in upper case", "malformed_signature", func(r *request) { damageMAC(r, strings.ToUpper) }},
		{"only the HMAC's prefix", "malformed_signature", func(r *request) { *r.header(r.macHeader) = r.macPrefix }},
		{"HMAC with no prefix", "malformed_signature", prefixed("")},
		{"HMAC with another prefix", "malformed_signature", prefixed("sha512=")},
		{"HMAC of zeros", "bad_signature", func(r *request) { damageMAC(r, func(string) string { return strings.Repeat("0", 64) }) }},
		{"another secret", "bad_signature", func(r *request) { r.keyedBy("another") }},
		{"the empty secret", "bad_signature", func(r *request) { r.keyedBy("") }},
	}...)
}

func ed25519Cases() []testCase {
	damageSig := func(r *request, damage func(string) string) {
		*r.header(ed25519Header) = damage(*r.header(ed25519Header))
	}
	listAnd := func(k key) func(*request) { return func(r *request) { r.useList(); r.signedBy(k) } }
	window := func(from, until int64) func(*request) { return func(r *request) { r.window(from, until) } }
	return append(malformed("Ed25519", "malformed_signature", damageSig), []testCase{
		{"Ed25519 with a spare bit set", "malformed_signature", func(r *request) { damageSig(r, spareBitSet) }},
		{"Ed25519 in the standard alphabet", "malformed_signature", func(r *request) { damageSig(r, func(s string) string { return "+/" + s[2:] }) }},
		{"Ed25519 of zeros", "bad_signature", func(r *request) { *r.header(ed25519Header) = strings.Repeat("A", 86) }},
		{"keys alone", accepted, func(r *request) { r.keysAlone(); r.drop(r.macHeader) }},
		{"keys alone, body changed", "bad_signature", func(r *request) { r.keysAlone(); r.Body = append(r.Body, ' ') }},
		{"keys alone, and no endpoint named", "invalid_option", func(r *request) { r.Options.Secrets = nil }},
		{"keys alone, and no format named", "invalid_option", func(r *request) { r.keysAlone(); r.Options.Format = "" }},
		{"keys alone, another endpoint", "wrong_endpoint", func(r *request) { r.keysAlone(); r.Options.WebhookID = "another" }},
		{"keys, and no format named", "missing_header", func(r *request) { r.Options.Format = "" }},
		{"secret alone, and no format named", accepted, func(r *request) { r.Options.Pinned, r.Options.Format, r.verified = nil, "", nil }},
		{"secret alone", accepted, func(r *request) { r.Options.Pinned, r.verified = nil, nil; r.drop(ed25519Header); r.drop(keyIDHeader) }},
		{"key that is not pinned", "bad_signature", func(r *request) { r.signedBy(stranger) }},
		{"key that is not listed", "unknown_key", listAnd(stranger)},
		{"key id __proto__", "unknown_key", listAnd(active.named("__proto__"))},
		{"key id with terminal escapes", "unknown_key", listAnd(active.named("\x1b[2J" + strings.Repeat("k", 4000)))},
		{"key id of another key", "bad_signature", listAnd(stranger.named(active.id))},
		{"revoked key", "revoked_key", listAnd(revoked)},
		{"retired key", "key_outside_window", listAnd(retired)},
		{"wrong HMAC and unlisted key", "bad_signature", func(r *request) { listAnd(stranger)(r); r.keyedBy("another") }},
		{"window starts in 5 s", accepted, window(5, 1000)},
		{"window starts in 6 s", "key_outside_window", window(6, 1000)},
		{"window ended 4 s ago", accepted, window(-1000, -4)},
		{"window ended 5 s ago", "key_outside_window", window(-1000, -5)},
		{"window held the signing time", accepted, func(r *request) { r.window(-1000, -100); r.aged(200) }},
		{"quorvyn sent to a receiver of void", "missing_header", func(r *request) { r.Options.Format = void }},
		{"void headers beside a stray quorvyn one", "missing_header", func(r *request) {
			r.Headers = newRequest(void).Headers
			r.add(keyIDHeader, active.id)
		}},
	}...)
}

func snapshotCases() []testCase {
	const content, signed = "snapshotBytes", "snapshotSignature"
	encoded := base64.StdEncoding.EncodeToString(snapshot)
	inDocument := func(name string, value any) func(*request) {
		return func(r *request) { r.attach(func(document, _ object) { document[name] = value }) }
	}
	inSignature := func(name string, value any) func(*request) {
		return func(r *request) { r.attach(func(_, signature object) { signature[name] = value }) }
	}
	without := func(name string) func(*request) {
		return func(r *request) { r.attach(func(document, _ object) { delete(document, name) }) }
	}
	damageSig := func(r *request, damage func(string) string) {
		r.attach(func(_, signature object) { signature["sig"] = damage(signature["sig"].(string)) })
	}
	listAnd := func(k key) func(*request) {
		return func(r *request) { r.useList(); inDocument(signed, k.signSnapshot(snapshot))(r) }
	}
	twice := func(first, second string) func(*request) {
		return func(r *request) {
			r.members(fmt.Sprintf(`"document":{%q:%s,%q:%q,%q:%q}`, signed, encode(active.signSnapshot(snapshot)), content, first, content, second))
			r.verified = snapshot
		}
	}
	return append(malformed("snapshot sig", "malformed_snapshot", damageSig), []testCase{
		{"snapshot sig with a spare bit set", "malformed_snapshot", func(r *request) { damageSig(r, spareBitSet) }},
		{"snapshot sig unpadded", "malformed_snapshot", func(r *request) { damageSig(r, func(s string) string { return s[:86] }) }},
		{"snapshot sig with a newline", "malformed_snapshot", func(r *request) { damageSig(r, func(s string) string { return s + "\n" }) }},
		{"snapshot sig a number", "malformed_snapshot", inSignature("sig", 7)},
		{"snapshot signature a string", "malformed_snapshot", inDocument(signed, "sig")},
		{"snapshot bytes a number", "malformed_snapshot", inDocument(content, 0)},
		{"snapshot bytes in base64url", "malformed_snapshot", inDocument(content, base64.URLEncoding.EncodeToString(snapshot))},
		{"snapshot bytes unpadded", "malformed_snapshot", inDocument(content, strings.TrimRight(encoded, "="))},
		{"snapshot bytes wrapped", "malformed_snapshot", inDocument(content, encoded[:8]+"\n"+encoded[8:])},
		{"snapshot bytes beyond ASCII", "malformed_snapshot", inDocument(content, "éé"+encoded)},
		{"alg none", "unsupported_algorithm", inSignature("alg", "none")},
		{"alg in another case", "unsupported_algorithm", inSignature("alg", "Ed25519")},
		{"another alg, with its own sig", "unsupported_algorithm", inDocument(signed, object{"alg": "rs256\n", "keyId": active.id, "sig": "AA=="})},
		{"both snapshot fields null", accepted, func(r *request) { r.attach(func(d, _ object) { d[content], d[signed] = nil, nil }) }},
		{"snapshot signature null", "incomplete_snapshot", inDocument(signed, nil)},
		{"snapshot signature absent", "incomplete_snapshot", without(signed)},
		{"snapshot bytes null", "incomplete_snapshot", inDocument(content, nil)},
		{"snapshot bytes absent", "incomplete_snapshot", without(content)},
		{"snapshot signature absent, no keys", "incomplete_snapshot", func(r *request) { without(signed)(r); r.Options.Pinned = nil }},
		{"empty snapshot, unsigned", "incomplete_snapshot", func(r *request) { r.members(`"document":{"snapshotBytes":""}`) }},
		{"empty snapshot, signed", accepted, func(r *request) {
			r.attach(func(d, _ object) { d[content], d[signed] = "", active.signSnapshot(nil) })
			r.verified = []byte{}
		}},
		{"snapshot emptied", "bad_snapshot_signature", inDocument(content, "")},
		{"snapshot replaced", "bad_snapshot_signature", inDocument(content, "e30=")},
		{"snapshot by a key that is not pinned", "bad_snapshot_signature", inDocument(signed, stranger.signSnapshot(snapshot))},
		{"snapshot by the other pinned key", accepted, inDocument(signed, retired.signSnapshot(snapshot))},
		{"snapshot by a retired key", accepted, listAnd(retired)},
		{"snapshot by a revoked key", "revoked_key", listAnd(revoked)},
		{"snapshot by an unlisted key", "unknown_key", listAnd(stranger)},
		{"snapshot under another key's id", "bad_snapshot_signature", listAnd(retired.named(active.id))},
		{"snapshot bytes twice, the signed ones last", accepted, twice("e30=", encoded)},
		{"snapshot bytes twice, the signed ones first", "bad_snapshot_signature", twice(encoded, "e30=")},
		{"other bytes under a name in another case", accepted, inDocument("snapshotbytes", "e30=")},
		{"snapshot bytes only under a name in another case", "incomplete_snapshot", func(r *request) {
			r.attach(func(d, _ object) { d["SnapshotBytes"] = d[content]; delete(d, content) })
		}},
	}...)
}

func optionCases() []testCase {
	return []testCase{
		{"format named", accepted, func(r *request) { r.Options.Format = r.format }},
		{"second of two secrets", accepted, func(r *request) { r.Options.Secrets = []string{"old", sharedSecret} }},
		{"first of two secrets", accepted, func(r *request) { r.Options.Secrets = []string{sharedSecret, "new"} }},
		{"secret beyond ASCII", accepted, func(r *request) { r.Options.Secrets = []string{"hemlig-å"}; r.keyedBy("hemlig-å") }},
		{"list of pinned keys", accepted, func(r *request) { r.Options.Pinned = []string{retired.spki(), active.spki()} }},
		{"raw pinned key", accepted, func(r *request) { r.Options.Pinned = []string{base64.RawURLEncoding.EncodeToString(active.raw())} }},
		{"no keys, so no verified snapshot", accepted, func(r *request) { r.Options.Pinned, r.verified = nil, nil }},
		{"own endpoint", accepted, func(r *request) { r.Options.WebhookID = endpointID }},
		{"another endpoint", "wrong_endpoint", func(r *request) { r.Options.WebhookID = "another" }},
		{"no endpoint in the body", "wrong_endpoint", func(r *request) { r.Options.WebhookID = endpointID; r.members(`"a":1`) }},
		{"body at a set limit", accepted, func(r *request) { r.Options.MaxBodyBytes = len(r.Body) }},
		{"body over a set limit", "body_too_large", func(r *request) { r.Options.MaxBodyBytes = len(r.Body) - 1 }},
	}
}

package main

import (
	"slices"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/auth/token"
	"github.com/voidkeys/voidkeys/internal/auth/withdrawal"
)

func (c *withdrawCmd) describe(result withdrawal.Result, when tense) (t text) {
	if result.Tokens != nil {
		t = describeCascade(*result.Tokens, when)
	}
	for _, key := range result.Keys {
		t = append(t, describeKey(key, when)...)
	}
	for _, digest := range result.Unmatched {
		t.add("No entry has the SHA-256 %s.", digest)
	}
	if len(result.Keys) == 0 && c.Actor != "" {
		t.add("The ledger has no signature of it, or of a token that it made, since that time. No key %s revoked.", when.is)
	}
	return t
}

func describeCascade(r token.Revocation, when tense) (t text) {
	if acl.IsPerson(r.Token.ID) {
		t.add("The sessions of %s (%s) %s ended.", r.Token.ID, r.Token.Name, when.are)
	} else {
		t.add("Token %s (%s) %s revoked.", r.Token.ID, r.Token.Name, when.is)
	}
	fates := map[string]string{"token": when.is + " revoked", "endpoint": when.is + " paused", "project": "stays"}
	for _, made := range r.Created {
		if made.Kind == "deliveries" { // whose ID is their publisher's
			t.add("  The deliveries of what %s published (%s) %s cancelled.", made.ID, made.Name, when.are)
		} else {
			t.add("  It made %s %s (%s), which %s.", made.Kind, made.ID, made.Name, fates[made.Kind])
		}
	}
	return t
}

func describeKey(key withdrawal.Key, when tense) (t text) {
	fate := "is revoked already"
	switch {
	case key.NeedsAcceptLoss:
		fate, when = "stays trusted, with all that it signed. With --accept-loss it would be revoked", wouldBe
	case key.WasTrusted:
		fate = when.is + " revoked"
	}
	t.add("Key %s of project %s %s.", key.KeyID, key.Project, fate)
	for _, line := range describePreview(key.Preview, when) {
		t.add("  %s", line)
	}
	return t
}

func (c *withdrawCmd) nextSteps(result withdrawal.Result) (t text) {
	var told []string
	for _, key := range result.Keys {
		if key.Unreplaced {
			t.add(`Warning: no fresh key could be made, so project %s cannot sign. "voidkeys rotate --project %[1]s" starts one.`, key.Project)
		}
		if !key.NeedsAcceptLoss && !slices.Contains(told, key.Project) {
			told = append(told, key.Project)
			t.add("Receivers of project %s learn of this when they refetch the key list, which may take %s. Those that pin it must be told.", key.Project, key.KeysMaxAge)
		}
	}
	if acl.IsPerson(c.Actor) {
		t.add(`%s "voidkeys audit list --actor %s" shows what else they changed.`, personsWayBack, c.Actor)
	} else if result.Tokens != nil {
		t.add(`Give the token's rightful user a new one, from "voidkeys token create". "voidkeys audit list --actor %s" shows what else it changed.`, c.Actor)
	}
	if c.Undo && c.Actor != "" {
		t.add("The token stays revoked. What was withdrawn for a token that it made needs an --undo of its own.")
	}
	return t
}

package main

import (
	"context"
	"fmt"
	"iter"
	"strings"
	"sync"

	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/ledger/proof"
	"github.com/voidkeys/voidkeys/internal/wire"
	"github.com/voidkeys/voidkeys/internal/wire/textfile"
	"github.com/voidkeys/voidkeys/sdk/go/receiver"
)

// trust is what the flags of verify name, read once for any number of files.
type trust struct {
	keys      receiver.Keys // nil if none were given
	list      listReader
	ledger    *proof.Key // nil if none was given
	witnesses []proof.Witness

	// These are read when they are first needed.
	mirror   func() (*ledger.Source, error)
	keyList  func() (wire.KeyList, error)
	expected iter.Seq[string] // the signatures that the mirror will be asked for, if there are many
}

func (c *verifyCmd) trust(ctx context.Context) (t *trust, err error) {
	t = &trust{}
	t.ledger, err = c.ledgerKey()
	if err != nil {
		return nil, err
	}
	t.keys, err = openKeys(c.Keys, &t.list)
	if err != nil {
		return nil, err
	}
	for _, key := range c.Witness {
		witness, err := proof.ParseWitness(key)
		if err != nil {
			return nil, usagef("--witness: %w", err)
		}
		t.witnesses = append(t.witnesses, witness)
	}
	t.mirror = sync.OnceValues(func() (*ledger.Source, error) {
		source, err := openSource(ctx, "--ledger", c.Ledger)
		if source != nil && t.expected != nil {
			source.Expect(t.expected)
		}
		return source, err
	})
	t.keyList = sync.OnceValues(func() (wire.KeyList, error) { return readKeyList(ctx, c.Keys) })
	return t, nil
}

// ledgerKey returns nil if none was given.
func (c *verifyCmd) ledgerKey() (*proof.Key, error) {
	switch {
	case c.LedgerKey == "" && c.Keys == "":
		return nil, usagef("there is nothing to trust; give --keys, or --ledger-key with --receipt")
	case c.LedgerKey == "":
		return nil, nil
	case c.Receipt == "" && c.Ledger == nil && c.Manifest == nil:
		return nil, usagef("--ledger-key verifies a receipt; add --receipt or --ledger")
	}
	key, err := proof.ParseKey(c.LedgerKey)
	if err != nil {
		return nil, usagef("--ledger-key: %w", err)
	}
	return &key, nil
}

// openKeys returns nil if --keys was not given.
func openKeys(source string, list *listReader) (receiver.Keys, error) {
	if source == "" {
		return nil, nil
	}
	if strings.Contains(source, "://") {
		set, err := receiver.NewKeySet(source, receiver.KeySetOptions{Transport: list})
		if err != nil {
			return nil, usagef("--keys: %w", err)
		}
		return set, nil
	}
	saved, err := textfile.Read(source)
	if err != nil {
		return nil, fmt.Errorf("cannot read --keys: %w; give a saved key list, or a URL that begins with https://", withoutPath(err))
	}
	keys, err := receiver.ParseKeyList(list.respell(saved))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", source, err)
	}
	return keys, nil
}

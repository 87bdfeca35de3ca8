package ops

import (
	"context"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/store/db"
)

// GetLedger returns the ledger's name, key and size.
var GetLedger = declare(Declaration{
	Name: "getLedger", Method: "GET", Path: "/api/ledger", Scope: Open,
}, func(ctx context.Context, c *Call, _ None) (ledger.Info, error) {
	return c.Ledger.Info(ctx)
})

// Checkpoint is the ledger's signed size and root.
type Checkpoint []byte

// Body is what the API sends.
func (c Checkpoint) Body() any { return []byte(c) }

func (c Checkpoint) lacks() string {
	if _, err := ledger.ParseTree(c); err != nil {
		return "checkpoint"
	}
	return ""
}

// GetCheckpoint returns the latest checkpoint.
var GetCheckpoint = declare(Declaration{
	Name: "getCheckpoint", Method: "GET", Path: "/api/ledger/checkpoint", Scope: Open, ContentType: "text/plain; charset=utf-8",
}, func(ctx context.Context, c *Call, _ None) (Checkpoint, error) {
	return c.Ledger.Checkpoint(ctx)
})

// GetRecordedKeys returns a project's latest key list with the receipt of its entry.
var GetRecordedKeys = declare(Declaration{
	Name: "getRecordedKeys", Method: "GET", Path: inProject + "/keys/recorded", Scope: Open,
}, func(ctx context.Context, c *Call, _ None) (ledger.RecordedList, error) {
	if err := c.RequireProject(ctx); err != nil {
		return ledger.RecordedList{}, err
	}
	return c.Ledger.RecordedKeys(ctx, c.Project)
})

// Tile names a bundle of entries, as in "000.p/1".
type Tile struct {
	Path string `path:"tile"`
}

// GetEntries returns a bundle of the ledger's entries, which are those of every project.
var GetEntries = declare(Declaration{
	Name: "getEntries", Method: "GET", Path: "/api/ledger/tile/entries/{tile}", Scope: acl.Read, AllProjects: true,
	ContentType: "application/octet-stream",
}, func(ctx context.Context, c *Call, in Tile) ([]byte, error) {
	return c.Ledger.Tile(ctx, c.Caller, "tile/entries/"+in.Path)
})

// ListSignatures lists the signatures in the ledger.
var ListSignatures = declare(Declaration{
	Name: "listSignatures", Method: "GET", Path: inProject + "/signatures", OwnPath: "/api/signatures", Scope: acl.Read,
}, func(ctx context.Context, c *Call, in Listing[ledger.Filter]) (db.List[ledger.Listed], error) {
	if err := c.RequireProject(ctx); err != nil {
		return db.List[ledger.Listed]{}, err
	}
	list, err := c.Ledger.Signatures(ctx, c.Caller, c.Project, in.Filter, in.Page)
	nameOf := c.Sessions.Names(ctx)
	for i, entry := range list.Items {
		list.Items[i].ActorName = nameOf(entry.Actor)
	}
	return list, err
})

// FindSignature says what has become of a signature, which is given in padded standard base64.
var FindSignature = declare(Declaration{
	Name: "findSignature", Scope: acl.Read,
}, func(ctx context.Context, c *Call, sig string) (project.Recorded, error) {
	return c.Projects.FindSignature(ctx, c.Caller, c.Project, sig)
})

// Periods is the input of TallySignatures. An empty KeyID or Actor stands for any.
type Periods struct {
	KeyID, Actor string
	Bounds       []time.Time
}

// TallySignatures counts the signatures between each bound and the next.
var TallySignatures = declare(Declaration{
	Name: "tallySignatures", Scope: acl.Read,
}, func(ctx context.Context, c *Call, in Periods) (ledger.Tally, error) {
	return c.Ledger.Tally(ctx, c.Caller, c.Project, in.KeyID, in.Actor, in.Bounds)
})

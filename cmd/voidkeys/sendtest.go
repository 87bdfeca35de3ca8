package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
	"github.com/voidkeys/voidkeys/internal/delivery/event"
	"github.com/voidkeys/voidkeys/internal/delivery/sample"
	"github.com/voidkeys/voidkeys/internal/host/egress"
	"github.com/voidkeys/voidkeys/internal/server/api"
	"github.com/voidkeys/voidkeys/internal/wire/bounded"
	"github.com/voidkeys/voidkeys/internal/wire/secret"
	"github.com/voidkeys/voidkeys/internal/wire/textfile"
)

type sendTestCmd struct {
	Address string          `arg:"" name:"url" optional:"" notempty:"" help:"The receiver. Without it nothing is sent, and the key list is printed."`
	Format  endpoint.Format `default:"void" enum:"void,quorvyn,standard" placeholder:"FORMAT" help:"The signature headers: void, quorvyn or standard."`
	Event   string          `notempty:"" placeholder:"FILE" help:"An event, as publish takes it; - is standard input. Its snapshot is signed. Default: a webhook.test event."`
	secretFileFlag
}

func (*sendTestCmd) Help() string {
	return `Needs no server, store or token. Without --secret-file it uses a secret that everyone knows. The signing key follows from the secret, ` +
		`so a receiver is set up once. It exits with 0 only if the receiver answers 2xx.

Examples:

    voidkeys send-test --secret-file webhook.secret > test-keys.json
    voidkeys send-test http://127.0.0.1:8787/webhook --secret-file webhook.secret --format quorvyn`
}

func (c *sendTestCmd) Run(ctx context.Context, con *console) error {
	shared, err := c.secret(con)
	if err != nil {
		return err
	}
	sender, err := sample.New(c.Format, secret.Text(cmp.Or(shared, sample.PublicSecret)))
	if err != nil {
		return err
	}
	if shared == "" {
		con.note("The receiver needs this secret, which is public and only for tests: %s", sample.PublicSecret)
	} else {
		con.note("The receiver needs the secret in --secret-file.")
	}
	if c.Address == "" {
		return con.json(sender.KeyList())
	}
	con.note("For snapshots and the quorvyn format it also needs this key list: %s", sender.KeyList().JSON())

	ev := event.Test("", "")
	if c.Event != "" {
		ev, err = parseUpTo(bounded.Document, con, "--event", c.Event, parseEvent)
		if err != nil {
			return err
		}
	}
	header, body, err := sender.Request(ev, time.Now())
	if err != nil {
		return err
	}
	return c.post(ctx, con, header, body)
}

func parseEvent(saved []byte) (*event.Event, error) {
	text, err := textfile.Decode(saved)
	if err != nil {
		return nil, err
	}
	limits := api.DefaultLimits()
	return event.Parse(text, event.Limits{Depth: limits.EventDepth, Snapshot: limits.Snapshot})
}

// post waits as long as a server would, and like a server follows no redirect.
func (c *sendTestCmd) post(ctx context.Context, con *console, header http.Header, body []byte) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, c.Address, bytes.NewReader(body))
	if err != nil || !isWebURL(req.URL) {
		return usagef("the receiver's URL needs a scheme and a host, such as http://127.0.0.1:8787/webhook")
	}
	req.Header = header
	client := http.Client{Timeout: egress.Timeout, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	resp, err := client.Do(req)
	if err != nil {
		return fmt.Errorf("%w; check that the receiver is running, and answers within %s", err, egress.Timeout)
	}
	defer resp.Body.Close()
	excerpt, _ := io.ReadAll(io.LimitReader(resp.Body, egress.MaxExcerpt)) // a reply counts by its status
	if err := con.print("%s", bytes.TrimSpace(fmt.Appendf(nil, "%s %s", resp.Status, excerpt))); err != nil {
		return err
	}
	if resp.StatusCode/100 != 2 {
		return fmt.Errorf("a server would count this as a failure; check the receiver's secret and keys, and that it expects the %s format", c.Format)
	}
	return nil
}

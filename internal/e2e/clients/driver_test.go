package clients

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/voidkeys/voidkeys/internal/testenv/receivertest"
	"github.com/voidkeys/voidkeys/sdk/go/client"
)

// calls are all that a client does, by their names in Node.
var calls = []string{"sign", "signWithReceipt", "signBatch", "signBatchWithReceipts", "receipt", "publish"}

// A job is one call by a new client.
type job struct {
	URL      string `json:"url"`
	Token    string `json:"token"`
	TokenID  string `json:"tokenId"`  // if it is set, Token is a JWT
	Callback bool   `json:"callback"` // the token is given by a function
	Timeout  int    `json:"timeout"`  // in seconds
	Attempts int    `json:"attempts"`

	Call      string           `json:"call"`
	Snapshots [][]byte         `json:"snapshots"`
	Signature client.Signature `json:"signature"` // of the first snapshot, for "receipt"
	EventType string           `json:"eventType"`
}

// An outcome is what a call returned or threw.
type outcome struct {
	Code    string `json:"code"`
	Status  int    `json:"status"`
	Message string `json:"message"`

	Signatures []client.Signature `json:"signatures"`
	Receipts   []string           `json:"receipts"`
	EventID    string             `json:"eventId"`
}

// run does the jobs at once, so that their waits overlap. Node and Python get env as their environment.
func run(t *testing.T, language receivertest.Language, jobs []job, env ...string) []outcome {
	t.Helper()
	outcomes := make([]outcome, len(jobs))
	if language.Name == receivertest.Go.Name {
		var running sync.WaitGroup
		for i := range jobs {
			running.Go(func() { outcomes[i] = callInGo(t.Context(), jobs[i]) })
		}
		running.Wait()
		return outcomes
	}
	driver := map[string]string{"node": "driver.mjs", "python": "driver.py"}[language.Name]
	env = append(env, "JOBS="+string(must(json.Marshal(jobs))))
	output := language.Start(t, "internal/e2e/clients/testdata/"+driver, env...).OK()
	if err := json.Unmarshal([]byte(output), &outcomes); err != nil || len(outcomes) != len(jobs) {
		t.Fatalf("%d outcomes of %d jobs: %v", len(outcomes), len(jobs), err)
	}
	return outcomes
}

func callInGo(ctx context.Context, j job) outcome {
	options := client.Options{Timeout: time.Duration(j.Timeout) * time.Second, Attempts: j.Attempts}
	token := func(context.Context) (string, error) { return j.Token, nil }
	switch {
	case j.TokenID != "":
		options.TokenID, options.JWT = j.TokenID, token
	case j.Callback:
		options.TokenFunc = token
	default:
		options.Token = j.Token
	}
	return callWith(ctx, must(client.New(j.URL, options)), j)
}

func callWith(ctx context.Context, c *client.Client, j job) (got outcome) {
	var err error
	switch j.Call {
	case "sign":
		got.Signatures = make([]client.Signature, 1)
		got.Signatures[0], err = c.Sign(ctx, j.Snapshots[0])
	case "signWithReceipt":
		got.Signatures, got.Receipts = make([]client.Signature, 1), make([]string, 1)
		got.Signatures[0], got.Receipts[0], err = c.SignWithReceipt(ctx, j.Snapshots[0])
	case "signBatch":
		got.Signatures, err = c.SignBatch(ctx, j.Snapshots)
	case "signBatchWithReceipts":
		got.Signatures, got.Receipts, err = c.SignBatchWithReceipts(ctx, j.Snapshots)
	case "receipt":
		got.Signatures, got.Receipts = []client.Signature{j.Signature}, make([]string, 1)
		got.Receipts[0], err = c.Receipt(ctx, j.Signature, client.ReceiptOptions{})
	case "publish":
		var published client.Published
		published, err = c.Publish(ctx, map[string]any{"type": j.EventType, "document": map[string]any{"snapshotBytes": j.Snapshots[0]}})
		got.EventID = published.ID
		if published.SnapshotSignature != nil {
			got.Signatures = []client.Signature{*published.SnapshotSignature}
		}
	}
	var failed *client.Error
	if errors.As(err, &failed) {
		got.Code, got.Status, got.Message = failed.Code, failed.Status, failed.Error()
	} else if err != nil {
		got.Code, got.Message = "untyped", err.Error()
	}
	return got
}

func inEachLanguage(t *testing.T, test func(*testing.T, receivertest.Language)) {
	for _, language := range receivertest.Languages {
		t.Run(language.Name, func(t *testing.T) {
			t.Parallel()
			test(t, language)
		})
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

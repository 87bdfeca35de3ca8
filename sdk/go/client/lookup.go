package client

import (
	"context"
	"encoding/json"
	"slices"
)

// maxLookup is how many signatures a server looks up in one request.
const maxLookup = 100

// Receipts is [Client.Receipt] for any number of signatures, with one request for each hundred. The receipts
// are in their order, with "" for one that has no entry, as a malformed one never has. A size chooses the
// tree, and nil means the latest. It needs no token.
func (c *Client) Receipts(ctx context.Context, signatures []Signature, size *uint64) ([]string, error) {
	var sigs []string
	var places []int
	for i, signature := range signatures {
		if !signature.malformed() { // or the server would refuse the others with it
			sigs = append(sigs, signature.Sig)
			places = append(places, i)
		}
	}
	receipts := make([]string, len(signatures))
	for start := 0; start < len(sigs); start += maxLookup {
		found, err := c.lookUp(ctx, sigs[start:min(start+maxLookup, len(sigs))], size)
		if err != nil {
			return nil, err
		}
		for i, receipt := range found {
			receipts[places[start+i]] = receipt
		}
	}
	return receipts, nil
}

func (c *Client) lookUp(ctx context.Context, sigs []string, size *uint64) ([]string, error) {
	body, err := json.Marshal(struct {
		Sigs []string `json:"sigs"`
		Size *uint64  `json:"size,omitempty"`
	}{sigs, size})
	if err != nil {
		return nil, err
	}
	var receipts []string
	err = c.do(ctx, request{
		path: "receipts/lookup", open: true, contentType: typeJSON, body: body, items: len(sigs),
		wanted: "receipts",
		read: func(text []byte) bool {
			var reply struct{ Receipts []string }
			if json.Unmarshal(text, &reply) != nil || len(reply.Receipts) != len(sigs) {
				return false
			}
			receipts = reply.Receipts
			return !slices.ContainsFunc(receipts, func(receipt string) bool { return receipt != "" && !isReceipt(receipt) })
		},
	})
	return receipts, err
}

package queue

import (
	"github.com/go-json-experiment/json"

	"github.com/voidkeys/voidkeys/internal/store/seal"
)

// reply is the part of an attempt in which a receiver may repeat the event. An error counts, since it may quote a malformed reply.
// So do the headers that were sent, since a signature confirms a guess at the body.
type reply struct {
	Excerpt string            `json:"excerpt,omitzero"`
	Error   string            `json:"error,omitzero"`
	Headers map[string]string `json:"headers,omitempty"`
}

// erasedError stands for the error of an attempt at an erased event.
const erasedError = "no reply; the cause was erased with the event"

func (d *Delivery) repliesOwner() string { return "replies to delivery " + d.ID }

// readWithReplies fills in all of Attempts.
func (d *Delivery) readWithReplies(key *seal.Key) error {
	if err := d.readAttempts(); err != nil {
		return err
	}
	var byNumber map[int]reply
	if len(d.replies) > 0 {
		plain, err := key.Decrypt(d.replies, d.repliesOwner())
		if err != nil {
			return err
		}
		if err := json.Unmarshal(plain, &byNumber); err != nil {
			return err
		}
	}
	for i := range d.Attempts {
		a := &d.Attempts[i]
		if r, has := byNumber[a.Number]; has {
			a.Excerpt, a.Error, a.Headers = r.Excerpt, r.Error, r.Headers
		}
		if d.Erased && a.StatusCode == 0 {
			a.Error = erasedError
		}
	}
	return nil
}

// writeAttempts puts Attempts into the row's columns. The replies are encrypted, or dropped if the event was erased.
func (d *Delivery) writeAttempts(key *seal.Key) error {
	stored, byNumber := make([]storedAttempt, len(d.Attempts)), map[int]reply{}
	for i, a := range d.Attempts {
		if (a.Excerpt != "" || a.Error != "" || len(a.Headers) > 0) && !d.Erased {
			byNumber[a.Number] = reply{a.Excerpt, a.Error, a.Headers}
		}
		a.Excerpt, a.Error, a.Headers = "", "", nil
		stored[i] = storedAttempt{a, a.variant, a.forOperator}
	}
	text, err := json.Marshal(stored)
	d.attempts, d.replies = string(text), nil
	if len(byNumber) == 0 || err != nil {
		return err
	}
	plain, err := json.Marshal(byNumber)
	d.replies = key.Encrypt(plain, d.repliesOwner())
	return err
}

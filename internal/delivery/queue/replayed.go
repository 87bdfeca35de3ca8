package queue

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Replayed is what a replay did, or would do.
type Replayed struct {
	Deliveries  int     `json:"deliveries"`
	Delivered   int     `json:"delivered,omitzero"`   // those of them that had arrived before
	Missed      int     `json:"missed,omitzero"`      // those of them that are new
	Blocked     int     `json:"blocked,omitzero"`     // those of them that wait, since their snapshots may not be signed again
	SignedAgain int     `json:"signedAgain,omitzero"` // those of them that are signed in the caller's name
	LeftOut     LeftOut `json:"leftOut,omitzero"`
	// RevokedPublisher published one of them, and was revoked with a cascade.
	RevokedPublisher string `json:"revokedPublisher,omitzero"`

	Start   string `json:"start,omitzero"` // the cursor with which to send what a dry run has counted
	Next    string `json:"next,omitzero"`  // the cursor with which to go on, if time ran out
	Warning string `json:"warning,omitzero"`
}

// LeftOut counts what a replay does not send, by the reason.
type LeftOut struct {
	Erased           int `json:"erased,omitzero"`
	RevokedPublisher int `json:"revokedPublisher,omitzero"`
	VoidSignature    int `json:"voidSignature,omitzero"`
	EarlierTenant    int `json:"earlierTenant,omitzero"`
	OtherTenant      int `json:"otherTenant,omitzero"` // never counted for a tenant
	Unwanted         int `json:"unwanted,omitzero"`
	Own              int `json:"testOrAnnouncement,omitzero"`
	NotRetained      int `json:"notRetained,omitzero"`
	Damaged          int `json:"damaged,omitzero"` // likewise
}

// omission is one count of a LeftOut, with its words.
type omission struct {
	count *int
	why   string
}

func (l *LeftOut) omissions() []omission {
	return []omission{
		{&l.RevokedPublisher, "whose publisher was revoked with a cascade (only an admin may retry such a delivery)"},
		{&l.VoidSignature, "whose snapshot's signature is void (an admin may have it signed again)"},
		{&l.Erased, "erased"},
		{&l.EarlierTenant, "from before the endpoint's tenantId changed"},
		{&l.OtherTenant, "for another tenant"},
		{&l.Unwanted, "of a type or hub that the endpoint does not take"},
		{&l.Own, "sent as a test or an announcement"},
		{&l.NotRetained, "whose content is past its retention or was not kept"},
		{&l.Damaged, "whose row fails authentication"},
	}
}

// Reasons has a phrase for each count that is not zero.
func (l *LeftOut) Reasons() (parts []string) {
	for _, o := range l.omissions() {
		if *o.count > 0 {
			parts = append(parts, fmt.Sprint(*o.count, " ", o.why))
		}
	}
	return parts
}

// String says what was left out and why. It is empty if nothing was.
func (l *LeftOut) String() string {
	parts := l.Reasons()
	if len(parts) == 0 {
		return ""
	}
	return "Left out: " + strings.Join(parts, "; ")
}

// Failed is how many of the deliveries had failed, or were blocked.
func (r *Replayed) Failed() int { return r.Deliveries - r.Delivered - r.Missed }

// Add takes in a later part of the same replay.
func (r *Replayed) Add(part Replayed) {
	r.Deliveries += part.Deliveries
	r.Delivered += part.Delivered
	r.Missed += part.Missed
	r.Blocked += part.Blocked
	r.SignedAgain += part.SignedAgain
	more := part.LeftOut.omissions()
	for i, o := range r.LeftOut.omissions() {
		*o.count += *more[i].count
	}
	r.RevokedPublisher = cmp.Or(r.RevokedPublisher, part.RevokedPublisher)
	r.Start, r.Next = cmp.Or(r.Start, part.Start), part.Next
	r.Warning = r.warning()
}

func (r *Replayed) warning() string {
	warnings := []string{cascadeWarning(r.RevokedPublisher), r.LeftOut.String()}
	if r.Next != "" {
		warnings = append(warnings, "This is only a part, since time ran out; go on from here for the rest")
	}
	return strings.Join(slices.DeleteFunc(warnings, func(w string) bool { return w == "" }), ". ")
}

func cascadeWarning(publisher string) string {
	if publisher == "" {
		return ""
	}
	return "this sends again an event that " + publisher + " published, though that token was revoked with a cascade; if it may be forged, pause the endpoint"
}

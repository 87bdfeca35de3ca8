package client

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"time"
)

// The codes of failures for which the server gave none. Any other is the server's, such as "missing_scope".
const (
	CodeUnreachable = "unreachable" // the connection could not be made, or was lost
	CodeTimeout     = "timeout"     // the reply did not come in time
	CodeBadReply    = "bad_reply"   // what answered does not speak as voidkeys does
	CodeJWTRefused  = "jwt_refused" // the server gave no access token for the JWT, and its log says why
)

// Error is the failure of a call's last attempt. Branch on Code, and show the message to people.
type Error struct {
	Code       string
	Status     int           // the HTTP status, or 0 if no reply came
	Detail     string        // the cause and the cure; its wording may change
	RetryAfter time.Duration // how long the server asked the caller to wait, if it did

	cause error
}

func (e *Error) Error() string {
	if e.Status == 0 || e.Code == CodeBadReply {
		return e.Detail
	}
	return fmt.Sprintf("%s (%d %s)", e.Detail, e.Status, e.Code)
}

// Unwrap returns the failure of the connection, if that was the cause.
func (e *Error) Unwrap() error { return e.cause }

// Temporary reports whether the same call may succeed later. The client has already retried such a failure.
func (e *Error) Temporary() bool {
	switch e.Status {
	case 0:
		var untrusted *tls.CertificateVerificationError
		return !errors.As(e.cause, &untrusted) && !errors.Is(e.cause, http.ErrSchemeMismatch)
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		return true
	case http.StatusBadGateway, http.StatusGatewayTimeout: // a proxy lost its connection to the server
		return true
	}
	if e.Code == "temporarily_unavailable" { // from the exchange of a JWT
		return true
	}
	// The request or its reply was damaged on the way.
	return e.Code == "digest_mismatch" || e.Code == "incomplete_body"
}

// noJWT is a failure of [Options.JWT].
type noJWT struct {
	error
	permanent bool
}

func (e noJWT) Unwrap() error { return e.error }

// Permanent marks an error of [Options.JWT] that asking again cannot mend, so that it ends the call at once.
func Permanent(err error) error { return noJWT{error: err, permanent: true} }

// mayPass reports whether a failure is worth another attempt, and how long the server asked to be left alone.
func mayPass(err error) (worth bool, wait time.Duration) {
	var source noJWT
	if errors.As(err, &source) {
		return !source.permanent, 0
	}
	var failed *Error
	if !errors.As(err, &failed) {
		return false, 0
	}
	return failed.Temporary() && failed.RetryAfter <= longestRetryAfter, failed.RetryAfter
}

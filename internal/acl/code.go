package acl

import "net/http"

// Code names a kind of refusal. Codes are published, so they never change.
type Code string

// The caller must change something.
const (
	InvalidRequest       Code = "invalid_request"
	InvalidPolicy        Code = "invalid_policy"
	EmptySnapshot        Code = "empty_snapshot"
	SealAsSnapshot       Code = "seal_as_snapshot"
	InvalidJSON          Code = "invalid_json"
	InvalidBase64        Code = "invalid_base64"
	InvalidEvent         Code = "invalid_event"
	InvalidURL           Code = "invalid_url"
	InvalidSignature     Code = "invalid_signature"
	IncompleteBody       Code = "incomplete_body"
	DigestMismatch       Code = "digest_mismatch"
	MissingToken         Code = "missing_token"
	InvalidToken         Code = "invalid_token" // unknown, expired or revoked
	MissingScope         Code = "missing_scope"
	WrongProject         Code = "wrong_project"
	CrossOrigin          Code = "cross_origin" // from the portal alone
	NotFound             Code = "not_found"
	ProjectNotFound      Code = "project_not_found"
	KeyNotFound          Code = "key_not_found"
	TokenNotFound        Code = "token_not_found"
	SessionNotFound      Code = "session_not_found"
	EndpointNotFound     Code = "endpoint_not_found"
	DeliveryNotFound     Code = "delivery_not_found"
	NotRecorded          Code = "not_recorded"
	TileNotFound         Code = "tile_not_found"
	NotSent              Code = "not_sent"
	MethodNotAllowed     Code = "method_not_allowed"
	BodyTimeout          Code = "body_timeout"
	ProjectExists        Code = "project_exists"
	LedgerOff            Code = "ledger_off"
	EndpointExists       Code = "endpoint_exists"
	EventConflict        Code = "event_conflict" // its id was used for other content
	EventErased          Code = "event_erased"
	EventNotFound        Code = "event_not_found"
	LossNotAccepted      Code = "loss_not_accepted" // it would void signatures that cannot be counted
	Conflict             Code = "conflict"          // other changes kept winning; try again
	TooLarge             Code = "too_large"
	UnsupportedMediaType Code = "unsupported_media_type"
	RateLimited          Code = "rate_limited"
)

// The service cannot do it now.
const (
	InternalError    Code = "internal_error"
	Busy             Code = "busy"
	NotReady         Code = "not_ready"
	NoActiveKey      Code = "no_active_key"
	KMSUnavailable   Code = "kms_unavailable"
	KMSRefused       Code = "kms_refused"
	StoreUnavailable Code = "store_unavailable"
	StoreRejected    Code = "store_rejected" // the database answered with a constraint's error, or the like
	StorageLow       Code = "storage_low"
	LogUnavailable   Code = "log_unavailable"
	IntegrityFailure Code = "integrity_failure" // a row was altered, removed or rolled back
)

// Statuses is the one place where refusals become HTTP statuses, for the API and the portal.
var Statuses = map[Code]int{
	InvalidRequest:       http.StatusBadRequest,
	InvalidPolicy:        http.StatusBadRequest,
	EmptySnapshot:        http.StatusBadRequest,
	SealAsSnapshot:       http.StatusBadRequest,
	InvalidJSON:          http.StatusBadRequest,
	InvalidBase64:        http.StatusBadRequest,
	InvalidEvent:         http.StatusBadRequest,
	InvalidURL:           http.StatusBadRequest,
	InvalidSignature:     http.StatusBadRequest,
	IncompleteBody:       http.StatusBadRequest,
	DigestMismatch:       http.StatusBadRequest,
	MissingToken:         http.StatusUnauthorized,
	InvalidToken:         http.StatusUnauthorized,
	MissingScope:         http.StatusForbidden,
	WrongProject:         http.StatusForbidden,
	CrossOrigin:          http.StatusForbidden,
	NotFound:             http.StatusNotFound,
	ProjectNotFound:      http.StatusNotFound,
	KeyNotFound:          http.StatusNotFound,
	TokenNotFound:        http.StatusNotFound,
	SessionNotFound:      http.StatusNotFound,
	EndpointNotFound:     http.StatusNotFound,
	DeliveryNotFound:     http.StatusNotFound,
	NotRecorded:          http.StatusNotFound,
	TileNotFound:         http.StatusNotFound,
	NotSent:              http.StatusNotFound,
	MethodNotAllowed:     http.StatusMethodNotAllowed,
	BodyTimeout:          http.StatusRequestTimeout,
	ProjectExists:        http.StatusConflict,
	LedgerOff:            http.StatusConflict,
	EndpointExists:       http.StatusConflict,
	EventConflict:        http.StatusConflict,
	EventErased:          http.StatusGone,
	EventNotFound:        http.StatusNotFound,
	Conflict:             http.StatusConflict,
	LossNotAccepted:      http.StatusConflict,
	TooLarge:             http.StatusRequestEntityTooLarge,
	UnsupportedMediaType: http.StatusUnsupportedMediaType,
	RateLimited:          http.StatusTooManyRequests,
	InternalError:        http.StatusInternalServerError,
	Busy:                 http.StatusServiceUnavailable,
	NotReady:             http.StatusServiceUnavailable,
	NoActiveKey:          http.StatusServiceUnavailable,
	KMSUnavailable:       http.StatusServiceUnavailable,
	KMSRefused:           http.StatusServiceUnavailable,
	StoreUnavailable:     http.StatusServiceUnavailable,
	StoreRejected:        http.StatusServiceUnavailable,
	StorageLow:           http.StatusServiceUnavailable,
	LogUnavailable:       http.StatusServiceUnavailable,
	IntegrityFailure:     http.StatusServiceUnavailable,
}

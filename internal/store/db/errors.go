package db

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"strings"
	"syscall"

	"github.com/jackc/pgx/v5/pgconn"
	"modernc.org/sqlite"
	sqlitecode "modernc.org/sqlite/lib"

	"github.com/voidkeys/voidkeys/internal/acl"
)

var (
	errSilent = acl.Refuse(acl.StoreUnavailable, "the database is not answering; check it, then try again")
	errUnsure = acl.Refuse(acl.StoreUnavailable, "the database did not confirm the change, which may have been made all the same; "+
		"look at the audit log, then try again")

	errDenied = acl.Refuse(acl.StoreUnavailable, "the database refuses voidkeys; "+
		"check the user and the password, and that the database exists and belongs to that user")
	errUntrusted = acl.Refuse(acl.StoreUnavailable, "the database's certificate is not trusted; check that it is valid for the host in --database-url, "+
		"and name the file of its authority there as sslrootcert")
	errReadOnly = acl.Refuse(acl.StoreUnavailable, "the database is read-only, so nothing was changed; "+
		"try again once a failover has ended, or check that --database-url names the primary, or that the data folder is writable")
	errPooler = acl.Refuse(acl.StoreUnavailable, "the database session changed between two statements, as it does behind a pooler in transaction mode; "+
		"set pool_mode = session, or point --database-url at PostgreSQL itself")
	errFull     = acl.Refuse(acl.StorageLow, "the database's disk is full, so nothing was changed; free some space or enlarge the volume")
	errRejected = acl.Refuse(acl.StoreRejected, "the database is up but rejected a statement, so nothing was changed; "+
		"look for rows, constraints or triggers that were added outside voidkeys, or restore a backup")
)

// unavailable turns an error of the database into a refusal that names its cause.
func unavailable(err error) error {
	if err == nil {
		return nil
	}
	return causeOf(err, errSilent).Because(err)
}

// causeOf returns the refusal for what the database answered, or otherwise if that is nothing definite.
func causeOf(err error, otherwise *acl.Refusal) *acl.Refusal {
	if answer, ok := errors.AsType[*pgconn.PgError](err); ok {
		switch code := answer.Code; {
		case passwordRefused(err), code == "28000", code == "3D000", code == "42501": // the user, the database's name, a privilege
			return errDenied
		case code == "25006":
			return errReadOnly
		case code == "42P05", code == "26000": // a prepared statement exists already, or is gone
			return errPooler
		case code == "53100":
			return errFull
		case strings.HasPrefix(code, "22"), strings.HasPrefix(code, "23"), code == "P0001": // a value, a constraint, a trigger
			return errRejected
		}
	}
	if answer, ok := errors.AsType[*sqlite.Error](err); ok {
		switch answer.Code() & 0xff { // without the extended code
		case sqlitecode.SQLITE_READONLY:
			return errReadOnly
		case sqlitecode.SQLITE_FULL:
			return errFull
		case sqlitecode.SQLITE_CONSTRAINT, sqlitecode.SQLITE_MISMATCH, sqlitecode.SQLITE_CORRUPT:
			return errRejected
		}
	}
	if errors.Is(err, syscall.ENOSPC) {
		return errFull
	}
	if untrusted(err) {
		return errUntrusted
	}
	return otherwise
}

// untrusted reports whether a certificate failed its check. With sslmode=verify-ca, pgx makes that check in place of package tls.
func untrusted(err error) bool {
	_, byTLS := errors.AsType[*tls.CertificateVerificationError](err)
	_, byPgx := errors.AsType[x509.UnknownAuthorityError](err)
	return byTLS || byPgx
}

// passwordRefused reports whether a connection was turned down in a way that another password may cure.
// PgBouncer does that with the code for a protocol violation.
func passwordRefused(err error) bool {
	answer, ok := errors.AsType[*pgconn.PgError](err)
	return ok && (answer.Code == "28P01" || answer.Code == "08P01" && strings.Contains(answer.Message, "authentication failed"))
}

// rolledBackAlready reports whether ROLLBACK failed because SQLite had ended the transaction itself, as it does on a full disk.
func rolledBackAlready(err error) bool {
	answer, ok := errors.AsType[*sqlite.Error](err)
	return ok && answer.Code() == sqlitecode.SQLITE_ERROR
}

package wrap

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/testenv/kmstest"
)

func startKMS(t *testing.T) (kms *kmstest.KMS, arn string) {
	kms = kmstest.Start(t)
	kms.Setenv()
	t.Setenv("AWS_MAX_ATTEMPTS", "1") // The SDK's pauses between retries take seconds.
	return kms, kms.CreateKey()
}

func TestKMSOpensOnlyItsOwnBlobUnderItsOwnContext(t *testing.T) {
	kms, arn := startKMS(t)
	keepsWrapperPromises(t, first(t, arn), first(t, kms.CreateKey()))
}

func TestKMSGetsTheDocumentedContextAndAlwaysTheKey(t *testing.T) {
	kms, arn := startKMS(t)
	w := first(t, arn)
	for c, want := range map[Context]map[string]string{
		StoreKey(): {"voidkeys:purpose": "store-key", "voidkeys:version": "1"},
		seedCtx:    {"voidkeys:purpose": "signing-key", "voidkeys:version": "1", "voidkeys:project": "void", "voidkeys:key-id": "void-2026-05"},
	} {
		before := len(kms.Calls())
		must(w.Unwrap(t.Context(), must(w.Wrap(t.Context(), seed, c)), c))
		calls := kms.Calls()[before:]
		if len(calls) != 2 {
			t.Fatalf("calls: %v", calls)
		}
		for _, call := range calls {
			if call.Key != arn || !maps.Equal(call.Context, want) {
				t.Errorf("%s had key %q and context %v", call.Action, call.Key, call.Context)
			}
		}
	}
}

func TestEveryWayOfNamingAKeyRecordsItsARNAndAsksKMSAtMostOnce(t *testing.T) {
	kms, arn := startKMS(t)
	kms.CreateAlias("alias/voidkeys", arn)
	blob := must(first(t, arn).Wrap(t.Context(), seed, seedCtx))
	for spec, want := range map[string]struct{ afterFind, afterFirst int }{
		arn:                {0, 0},
		kmstest.KeyID(arn): {0, 1},
		"alias/voidkeys":   {1, 1},
		"arn:aws:kms:" + kmstest.Region + ":" + kmstest.Account + ":alias/voidkeys": {1, 1},
	} {
		before := len(kms.Calls("DescribeKey"))
		s := open(t, spec)
		for _, step := range []struct {
			get   func(context.Context) (Wrapper, error)
			calls int
		}{
			{func(ctx context.Context) (Wrapper, error) { return s.Find(ctx, arn) }, want.afterFind},
			{s.First, want.afterFirst},
		} {
			must(step.get(t.Context()))
			w := must(step.get(t.Context()))
			wantSeed(t, w, blob)
			if calls := len(kms.Calls("DescribeKey")) - before; w.Name() != arn || calls != step.calls {
				t.Errorf("%s: name %s after %d lookups, want %d", spec, w.Name(), calls, step.calls)
			}
		}
	}
}

func TestRepointedAliasMovesNoRunningProcessAndStopsANewOne(t *testing.T) {
	kms, arn := startKMS(t)
	kms.CreateAlias("alias/voidkeys", arn)
	running := open(t, "alias/voidkeys")
	must(running.First(t.Context()))
	other := kms.CreateKey()
	kms.UpdateAlias("alias/voidkeys", other)

	wantSeed(t, first(t, arn), must(must(running.First(t.Context())).Wrap(t.Context(), seed, seedCtx)))
	_, err := open(t, "alias/voidkeys").Find(t.Context(), arn)
	wantKind(t, err, ErrConfig, arn, "alias/voidkeys, which is "+other)
}

func TestRecordedNameCannotChooseAnUnlistedKey(t *testing.T) {
	kms, arn := startKMS(t)
	for _, name := range []string{
		kms.CreateKey(), "", "file:0123456789abcdef", kmstest.KeyID(arn),
		strings.Replace(arn, kmstest.Account, "444455556666", 1), strings.Replace(arn, kmstest.Region, "us-east-1", 1),
	} {
		_, err := open(t, arn).Find(t.Context(), name)
		wantKind(t, err, ErrConfig, name, "--kms-key")
	}
	if calls := kms.Calls(); len(calls) > 0 {
		t.Fatalf("calls: %v", calls)
	}
	// A bare id matches in any account's ARN, and must still mean the key in our own.
	w := must(open(t, kmstest.KeyID(arn)).Find(t.Context(), strings.Replace(arn, kmstest.Account, "444455556666", 1)))
	wantSeed(t, first(t, arn), must(w.Wrap(t.Context(), seed, seedCtx)))
}

func TestUnresolvedAliasIsNotMistakenForAMissingKey(t *testing.T) {
	kms, arn := startKMS(t)
	kms.CreateAlias("alias/voidkeys", arn)
	s := open(t, "alias/mistyped", "alias/voidkeys")
	for fault, kind := range map[kmstest.Fault]error{kmstest.Drop: ErrUnavailable, kmstest.Deny: ErrRefused} {
		kms.Fail(fault)
		_, err := s.Find(t.Context(), arn)
		wantKind(t, err, kind)
		must(open(t, "alias/voidkeys", arn).Find(t.Context(), arn))
	}
	kms.Heal()
	must(s.Find(t.Context(), arn))
	_, err := open(t, "alias/mistyped").Find(t.Context(), arn)
	wantKind(t, err, ErrConfig, arn, "alias/mistyped")
}

func TestMultiRegionKeyIsUsedThroughTheConfiguredReplica(t *testing.T) {
	kms, _ := startKMS(t)
	const recorded = "arn:aws:kms:us-east-1:111122223333:key/mrk-1234abcd12ab34cd56ef1234567890ab"
	local := strings.Replace(recorded, "us-east-1", "ap-south-1", 1)
	w := must(open(t, local).Find(t.Context(), recorded))
	_, _ = w.Unwrap(t.Context(), []byte("blob"), seedCtx) // The emulator has no such keys; the request is what counts.
	if call := kms.Calls()[0]; call.Key != local || call.Region != "ap-south-1" || w.Name() != recorded {
		t.Errorf("%s asked for %s in %s", w.Name(), call.Key, call.Region)
	}
	if !Same(local, recorded) || Same(local, strings.Replace(recorded, kmstest.Account, "444455556666", 1)) || Same("file:a", "file:b") {
		t.Error("Same joins the wrong names")
	}
}

func TestRegionComesFromTheARN(t *testing.T) {
	kms, arn := startKMS(t)
	for _, region := range []string{"us-west-1", ""} {
		t.Setenv("AWS_REGION", region)
		must(first(t, arn).Wrap(t.Context(), seed, seedCtx))
	}
	for _, call := range kms.Calls() {
		if call.Region != kmstest.Region {
			t.Errorf("the call was signed for %q", call.Region)
		}
	}
	_, err := Open(t.Context(), []string{"alias/voidkeys"}, quiet)
	wantKind(t, err, ErrConfig, "AWS_REGION")
}

func TestEachKMSFailureHasOneKindAndHeals(t *testing.T) {
	kms, arn := startKMS(t)
	s := open(t, arn)
	var observed error
	s.Observe = func(_ string, err error, _ time.Duration) { observed = err }
	w := must(s.First(t.Context()))
	blob := must(w.Wrap(t.Context(), seed, seedCtx))
	for kind, faults := range map[error][]kmstest.Fault{
		ErrUnavailable: {
			kmstest.Throttle, kmstest.Internal, kmstest.Drop, "DependencyTimeoutException", "KeyUnavailableException",
			"ExpiredTokenException", "UnrecognizedClientException", "InvalidSignatureException", "NotYetInventedException",
		},
		ErrRefused: {kmstest.Deny, "DisabledException", "KMSInvalidStateException", "NotFoundException", "InvalidKeyUsageException"},
		ErrBadBlob: {kmstest.IncorrectKey, "InvalidCiphertextException"},
	} {
		for _, fault := range faults {
			kms.Fail(fault)
			_, err := w.Unwrap(t.Context(), blob, seedCtx)
			wantKind(t, err, kind, arn)
			wantKind(t, observed, kind)
			kms.Heal()
			wantSeed(t, w, blob)
			wantKind(t, observed, nil)
		}
	}
}

func TestDisabledOrDeletedKeyIsARefusal(t *testing.T) {
	kms, arn := startKMS(t)
	w := first(t, arn)
	blob := must(w.Wrap(t.Context(), seed, seedCtx))
	kms.Disable(arn)
	_, err := w.Unwrap(t.Context(), blob, seedCtx)
	wantKind(t, err, ErrRefused, "enable it")
	_, err = w.Wrap(t.Context(), seed, seedCtx)
	wantKind(t, err, ErrRefused, "enable it")
	kms.Enable(arn)
	wantSeed(t, w, blob)
	kms.Do("ScheduleKeyDeletion", map[string]any{"KeyId": arn})
	_, err = w.Unwrap(t.Context(), blob, seedCtx)
	wantKind(t, err, ErrRefused, "deletion")
}

func TestHangingKMSEndsAtTheDeadline(t *testing.T) {
	kms, arn := startKMS(t)
	kms.Fail(kmstest.Hang)
	s := open(t, arn)
	s.timeout = 50 * time.Millisecond
	_, err := must(s.First(t.Context())).Wrap(t.Context(), seed, seedCtx)
	wantKind(t, err, ErrUnavailable, "deadline")
}

func TestDeniedCredentialsAreAnOutageNotTheKillSwitch(t *testing.T) {
	kms, arn := startKMS(t)
	sts := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusForbidden)
		_, _ = fmt.Fprint(w, `<ErrorResponse><Error><Code>AccessDeniedException</Code></Error></ErrorResponse>`)
	}))
	defer sts.Close()
	t.Setenv("AWS_ENDPOINT_URL_STS", sts.URL)
	t.Setenv("AWS_ACCESS_KEY_ID", "")
	t.Setenv("AWS_ROLE_ARN", "arn:aws:iam::111122223333:role/voidkeys")
	t.Setenv("AWS_WEB_IDENTITY_TOKEN_FILE", strings.TrimPrefix(keyFile(t, "token"), "file:"))
	_, err := first(t, arn).Wrap(t.Context(), seed, seedCtx)
	wantKind(t, err, ErrUnavailable, "STS", "AccessDeniedException")
	if calls := kms.Calls(); len(calls) > 0 {
		t.Errorf("calls: %v", calls)
	}
}

func TestOpenLogsAnEndpointOverrideAndCallsNothing(t *testing.T) {
	kms, arn := startKMS(t)
	t.Setenv("AWS_ENDPOINT_URL_KMS", strings.Replace(kms.URL, "://", "://user:password@", 1))
	var log bytes.Buffer
	must(Open(t.Context(), []string{"alias/voidkeys", arn}, slog.New(slog.NewTextHandler(&log, nil))))
	if !slices.Contains(strings.Fields(log.String()), "endpoint="+kms.URL) || len(kms.Calls()) > 0 {
		t.Errorf("logged %q, called %v", &log, kms.Calls())
	}
}

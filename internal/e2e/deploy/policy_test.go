//go:build deploy

package deploy

import (
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/voidkeys/voidkeys/internal/testenv/kmstest"
)

const (
	contextPrefix = "kms:EncryptionContext:"
	purposeName   = "voidkeys:purpose"
)

// A statement is as much of IAM's language as the tasks' policies use.
type statement struct {
	Effect           string
	Action, Resource []string
	Condition        map[string]map[string][]string // operator, key, values
}

func statementsOf(t *testing.T, policy string) []statement {
	t.Helper()
	var document struct{ Statement []statement }
	decode(t, policy, &document)
	return document.Statement
}

// allows refuses under any condition that it does not know, so a new one cannot pass unchecked.
func (s statement) allows(action, resource string, context map[string]string) bool {
	for operator, conditions := range s.Condition {
		for key, allowed := range conditions {
			var given []string
			switch name, ofContext := strings.CutPrefix(key, contextPrefix); {
			case operator == "StringEquals" && ofContext:
				given = []string{context[name]}
			case operator == "ForAllValues:StringEquals" && key == "kms:EncryptionContextKeys":
				given = slices.Collect(maps.Keys(context))
			default:
				return false
			}
			if slices.ContainsFunc(given, func(value string) bool { return !slices.Contains(allowed, value) }) {
				return false
			}
		}
	}
	return s.Effect == "Allow" && slices.Contains(s.Action, action) && slices.ContainsFunc(s.Resource, func(pattern string) bool {
		return wildcard(pattern).MatchString(resource)
	})
}

// wildcard reads a pattern in which a star stands for any text.
func wildcard(pattern string) *regexp.Regexp {
	return regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*") + "$")
}

func wantAllowed(t *testing.T, policy []statement, action, resource string, context map[string]string) {
	t.Helper()
	if !slices.ContainsFunc(policy, func(s statement) bool { return s.allows(action, resource, context) }) {
		t.Errorf("the policy would refuse %s on %s with the context %v", action, resource, context)
	}
}

// watchS3 returns an endpoint for S3 that fails the test on a request which the policy would refuse.
func (a account) watchS3(t *testing.T, policy []statement) string {
	actions := map[string]string{
		http.MethodGet: "s3:GetObject", http.MethodHead: "s3:GetObject",
		http.MethodPut: "s3:PutObject", http.MethodPost: "s3:PutObject", http.MethodDelete: "s3:DeleteObject",
	}
	return inFrontOf(t, a.moto, func(reply *http.Response) error {
		object := "arn:aws:s3:::" + reply.Request.URL.Path[1:]
		if reply.Request.URL.Query().Has("list-type") {
			wantAllowed(t, policy, "s3:ListBucket", strings.TrimSuffix(object, "/"), nil)
			return nil
		}
		wantAllowed(t, policy, actions[reply.Request.Method], object, nil)
		if bucket, _, _ := strings.Cut(object, "/"); reply.StatusCode == http.StatusNotFound {
			wantAllowed(t, policy, "s3:ListBucket", bucket, nil) // or S3 would answer 403
		}
		return nil
	})
}

// wantExactKMS fails if the policy would refuse one of the calls, or allows an action for a purpose
// that none of them has.
func wantExactKMS(t *testing.T, name string, policy []statement, calls []kmstest.Call) {
	t.Helper()
	used, granted := map[string]bool{}, map[string]bool{}
	for _, call := range calls {
		wantAllowed(t, policy, "kms:"+call.Action, call.Key, call.Context)
		used["kms:"+call.Action+" "+call.Context[purposeName]] = true
	}
	for _, s := range policy {
		purposes := s.Condition["StringEquals"][contextPrefix+purposeName]
		if len(purposes) == 0 {
			purposes = []string{"for any purpose"}
		}
		for _, action := range s.Action {
			for _, purpose := range purposes {
				if strings.HasPrefix(action, "kms:") {
					granted[action+" "+purpose] = true
				}
			}
		}
	}
	if !maps.Equal(used, granted) {
		t.Errorf("%s uses %q, and its policy allows %q", name, slices.Sorted(maps.Keys(used)), slices.Sorted(maps.Keys(granted)))
	}
}

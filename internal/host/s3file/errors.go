package s3file

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/aws/smithy-go"
)

// ErrChanged means that an object was not the version that a write expected.
var ErrChanged = errors.New("another process has written the object meanwhile")

// answer is a refusal from S3, in an operator's words.
type answer struct{ code, text string }

func (a answer) Error() string { return a.text }

// Is makes a missing object, but not a missing bucket, fs.ErrNotExist.
func (a answer) Is(target error) bool { return target == fs.ErrNotExist && a.code == "NoSuchKey" }

func codeOf(err error) string {
	if refusal, ok := errors.AsType[smithy.APIError](err); ok {
		return refusal.ErrorCode()
	}
	return ""
}

// explain adds the cure to an answer from S3. It names the permission that the call needs only if
// S3 denied the call.
func explain(err error, permission string) error {
	refusal, ok := errors.AsType[smithy.APIError](err)
	if !ok {
		return err
	}
	var cure string
	switch refusal.ErrorCode() {
	case "AccessDenied", "Forbidden": // the SDK gives the second to a 403 with no body
		cure = "; check the permission " + permission
	case "NoSuchBucket", "NoSuchKey", "NotFound", "InvalidBucketName":
		cure = "; check the name"
	case "PermanentRedirect", "AuthorizationHeaderMalformed", "IllegalLocationConstraintException":
		cure = "; set AWS_REGION to the bucket's Region"
	case "InvalidAccessKeyId", "SignatureDoesNotMatch", "ExpiredToken", "InvalidToken":
		cure = "; check the AWS credentials"
	case "RequestTimeTooSkewed":
		cure = "; correct this machine's clock"
	case "SlowDown", "ServiceUnavailable", "InternalError", "RequestTimeout", "ConditionalRequestConflict":
		cure = "; try again later"
	}
	return answer{refusal.ErrorCode(), fmt.Sprintf("S3 answered %s (%s)%s", refusal.ErrorCode(), refusal.ErrorMessage(), cure)}
}

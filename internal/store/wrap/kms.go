package wrap

import (
	"context"
	"errors"
	"log/slog"
	"net/url"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/kms"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/logging"

	"github.com/voidkeys/voidkeys/internal/wire/secret"
)

const (
	// callTimeout covers credentials and the SDK's own retries, which have no limit otherwise.
	callTimeout = 5 * time.Second
	// maxBlobSize is the longest ciphertext that KMS takes.
	maxBlobSize = 6144
)

func newClient(ctx context.Context, names []kmsName, log *slog.Logger) (*kms.Client, error) {
	options := []func(*config.LoadOptions) error{config.WithLogger(logging.Nop{})}
	for _, n := range names {
		if n.region != "" {
			// Fetching credentials may need a Region too, so an ARN's stands in when none is set.
			options = append(options, config.WithDefaultRegion(n.region))
			break
		}
	}
	cfg, err := config.LoadDefaultConfig(ctx, options...)
	if err != nil {
		return nil, failf(ErrConfig, "cannot load the AWS configuration; check AWS_PROFILE and the files in ~/.aws: %w", err)
	}
	if cfg.Region == "" {
		return nil, failf(ErrConfig, "--kms-key %s does not say its AWS Region; set AWS_REGION, or give the key's ARN", names[0].text)
	}
	client := kms.NewFromConfig(cfg)
	if endpoint := client.Options().BaseEndpoint; endpoint != nil {
		u, err := url.Parse(*endpoint)
		if err != nil || u.Host == "" {
			return nil, failf(ErrConfig, "the KMS endpoint is not a URL; correct AWS_ENDPOINT_URL_KMS or AWS_ENDPOINT_URL, as in https://HOST")
		}
		log.WarnContext(ctx, "the KMS endpoint is overridden, and unwrapped keys travel there", "endpoint", u.Scheme+"://"+u.Host)
	}
	return client, nil
}

// kmsKey wraps with a symmetric KMS key.
type kmsKey struct {
	set    *Set
	name   string
	target kmsName // never an alias; for a multi-Region key, the replica that was configured
}

func (k *kmsKey) Name() string { return k.name }

func (k *kmsKey) Wrap(ctx context.Context, plain secret.Value, c Context) ([]byte, error) {
	out, err := call(ctx, k.set, "Encrypt", k.target, k.set.client.Encrypt,
		&kms.EncryptInput{KeyId: &k.target.text, Plaintext: plain.Reveal(), EncryptionContext: c.pairs()})
	if err != nil {
		return nil, err
	}
	if len(out.CiphertextBlob) == 0 {
		return nil, emptyReply("Encrypt")
	}
	return out.CiphertextBlob, nil
}

func (k *kmsKey) Unwrap(ctx context.Context, blob []byte, c Context) (secret.Value, error) {
	if len(blob) == 0 || len(blob) > maxBlobSize {
		return secret.Value{}, badBlob(c, k.name)
	}
	// Without KeyId, KMS would open a blob made under any key that we may use, an intruder's included.
	out, err := call(ctx, k.set, "Decrypt", k.target, k.set.client.Decrypt,
		&kms.DecryptInput{KeyId: &k.target.text, CiphertextBlob: blob, EncryptionContext: c.pairs()})
	switch {
	case errors.Is(err, ErrBadBlob):
		return secret.Value{}, badBlob(c, k.name)
	case err != nil:
		return secret.Value{}, err
	case len(out.Plaintext) == 0:
		return secret.Value{}, emptyReply("Decrypt")
	}
	return secret.New(out.Plaintext), nil
}

func (s *Set) describe(ctx context.Context, name kmsName) (kmsName, error) {
	out, err := call(ctx, s, "DescribeKey", name, s.client.DescribeKey, &kms.DescribeKeyInput{KeyId: &name.text})
	if err != nil {
		return kmsName{}, err
	}
	if out.KeyMetadata != nil {
		if arn, _ := parseKMSName(aws.ToString(out.KeyMetadata.Arn)); arn.isKeyARN() {
			return arn, nil
		}
	}
	return kmsName{}, emptyReply("DescribeKey")
}

func emptyReply(op string) error {
	return failf(ErrUnavailable, "the reply to KMS %s lacks its result; check that the endpoint is KMS", op)
}

// call makes one KMS call, in the key's own Region and under a deadline.
func call[In, Out any](ctx context.Context, s *Set, op string, key kmsName,
	method func(context.Context, *In, ...func(*kms.Options)) (*Out, error), in *In,
) (*Out, error) {
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	start := time.Now()
	out, err := method(ctx, in, func(o *kms.Options) {
		if key.region != "" {
			o.Region = key.region
		}
	})
	if err != nil {
		err = classify(err, op, key.text)
	}
	if s.Observe != nil {
		s.Observe(op, err, time.Since(start))
	}
	return out, err
}

// classify sorts a failure by its code, since several have no Go type. Only a verdict from KMS
// itself is a refusal: anything unknown counts as an outage, which does not stop signing at once.
func classify(err error, op, key string) error {
	if outer, ok := errors.AsType[*smithy.OperationError](err); ok {
		err = outer.Err
	}
	var code string
	// An operation within the operation was fetching credentials, and its code is not from KMS.
	if _, nested := errors.AsType[*smithy.OperationError](err); !nested {
		if api, ok := errors.AsType[smithy.APIError](err); ok {
			code = api.ErrorCode()
		}
	}
	refused := func(cure string) error {
		return failf(ErrRefused, "KMS refused %s with %s; %s: %w", op, key, cure, err)
	}
	switch code {
	case "DisabledException":
		return refused("the key is disabled, so enable it")
	case "KMSInvalidStateException":
		return refused("the key awaits deletion or import, so cancel or finish that and enable it")
	case "NotFoundException":
		return refused("there is no such key, so check --kms-key, the account and the Region")
	case "InvalidKeyUsageException":
		return refused("use a symmetric encryption key")
	case "AccessDeniedException":
		return refused("allow kms:" + op + " in the key's policy and the caller's")
	case "InvalidCiphertextException", "IncorrectKeyException":
		return failf(ErrBadBlob, "KMS cannot open the blob with %s: %w", key, err)
	}
	return failf(ErrUnavailable, "KMS is unavailable for %s with %s; check the network, the AWS credentials and the request quota: %w", op, key, err)
}

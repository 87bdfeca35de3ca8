// Package workload obtains the JWT with which a platform vouches for the program that it runs.
// Its functions are for client.Options.JWT, which retries every error that is not marked as permanent.
package workload

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go/logging"
	"github.com/go-json-experiment/json"

	"github.com/voidkeys/voidkeys/internal/host/wait"
	"github.com/voidkeys/voidkeys/sdk/go/client"
)

const (
	maxReply = 64 << 10
	// awsAttempts is for the SDK, which knows best which of its failures may pass.
	awsAttempts = 5
)

// A redirect would carry the runner's credential somewhere that nobody named.
var runner = http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// GitHub asks the runner of a GitHub Actions job for a JWT.
func GitHub(ctx context.Context, audience string) (string, error) {
	address, err := url.Parse(os.Getenv("ACTIONS_ID_TOKEN_REQUEST_URL"))
	bearer := os.Getenv("ACTIONS_ID_TOKEN_REQUEST_TOKEN")
	if err != nil || address.Host == "" || bearer == "" {
		return "", client.Permanent(errors.New(`GitHub offers this program no JWT; run it in a GitHub Actions job that has the permission "id-token: write"`))
	}
	query := address.Query()
	query.Set("audience", audience)
	address.RawQuery = query.Encode()

	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return "", err
	}
	req.Header.Set("Authorization", "Bearer "+bearer)
	resp, err := runner.Do(req)
	if err != nil {
		return "", fmt.Errorf("cannot ask GitHub for a JWT: %w", errors.Unwrap(err))
	}
	defer resp.Body.Close()
	var reply struct {
		Value string `json:"value"`
	}
	if resp.StatusCode != http.StatusOK || json.UnmarshalRead(io.LimitReader(resp.Body, maxReply), &reply) != nil || reply.Value == "" {
		return "", failureOf(ctx, resp)
	}
	return reply.Value, nil
}

// failureOf returns the error for a reply with no JWT, once any wait that it asks for is over. A 200 was cut short.
func failureOf(ctx context.Context, resp *http.Response) error {
	status := resp.StatusCode
	err := fmt.Errorf("GitHub answered %d %s with no JWT", status, http.StatusText(status))
	mayPass := status == http.StatusOK || status == http.StatusRequestTimeout || status == http.StatusTooManyRequests || status >= http.StatusInternalServerError
	if !mayPass {
		return client.Permanent(err)
	}
	seconds, _ := strconv.ParseUint(resp.Header.Get("Retry-After"), 10, 16)
	wait.For(ctx, time.Duration(seconds)*time.Second)
	return err
}

// AWS asks STS for a JWT that names the role whose credentials the program has.
func AWS(ctx context.Context, audience string) (string, error) {
	cfg, err := config.LoadDefaultConfig(ctx, config.WithLogger(logging.Nop{}), config.WithRetryMaxAttempts(awsAttempts))
	if err != nil {
		return "", client.Permanent(fmt.Errorf("cannot load the AWS configuration; check AWS_PROFILE and the files in ~/.aws: %w", err))
	}
	if cfg.Region == "" {
		return "", client.Permanent(errors.New("only a Region's STS gives JWTs; set AWS_REGION"))
	}
	reply, err := sts.NewFromConfig(cfg).GetWebIdentityToken(ctx, &sts.GetWebIdentityTokenInput{
		Audience:         []string{audience},
		SigningAlgorithm: aws.String("ES384"),
	})
	if err != nil && ctx.Err() != nil {
		return "", fmt.Errorf("AWS gave no JWT in time: %w", err)
	}
	if err != nil {
		return "", client.Permanent(fmt.Errorf("AWS gave no JWT; the role needs sts:GetWebIdentityToken, and the account outbound identity federation: %w", err))
	}
	return aws.ToString(reply.WebIdentityToken), nil
}

// Package workload obtains the JWT with which a platform vouches for the program that it runs.
package workload

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go/logging"
	"github.com/go-json-experiment/json"
)

const maxReply = 64 << 10

// A redirect would carry the runner's credential somewhere that nobody named.
var client = http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// GitHub asks the runner of a GitHub Actions job for a JWT.
func GitHub(ctx context.Context, audience string) (string, error) {
	address, err := url.Parse(os.Getenv("ACTIONS_ID_TOKEN_REQUEST_URL"))
	bearer := os.Getenv("ACTIONS_ID_TOKEN_REQUEST_TOKEN")
	if err != nil || address.Host == "" || bearer == "" {
		return "", errors.New(`GitHub offers this program no JWT; run it in a GitHub Actions job that has the permission "id-token: write"`)
	}
	query := address.Query()
	query.Set("audience", audience)
	address.RawQuery = query.Encode()

	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return "", err
	}
	req.Header.Set("Authorization", "Bearer "+bearer)
	resp, err := client.Do(req)
	if err != nil {
		return "", fmt.Errorf("cannot ask GitHub for a JWT: %w", errors.Unwrap(err))
	}
	defer resp.Body.Close()
	var reply struct {
		Value string `json:"value"`
	}
	if resp.StatusCode != http.StatusOK || json.UnmarshalRead(io.LimitReader(resp.Body, maxReply), &reply) != nil || reply.Value == "" {
		return "", fmt.Errorf("GitHub answered %d %s with no JWT", resp.StatusCode, http.StatusText(resp.StatusCode))
	}
	return reply.Value, nil
}

// AWS asks STS for a JWT that names the role whose credentials the program has.
func AWS(ctx context.Context, audience string) (string, error) {
	cfg, err := config.LoadDefaultConfig(ctx, config.WithLogger(logging.Nop{}))
	if err != nil {
		return "", fmt.Errorf("cannot load the AWS configuration; check AWS_PROFILE and the files in ~/.aws: %w", err)
	}
	if cfg.Region == "" {
		return "", errors.New("only a Region's STS gives JWTs; set AWS_REGION")
	}
	reply, err := sts.NewFromConfig(cfg).GetWebIdentityToken(ctx, &sts.GetWebIdentityTokenInput{
		Audience:         []string{audience},
		SigningAlgorithm: aws.String("ES384"),
	})
	if err != nil {
		return "", fmt.Errorf("AWS gave no JWT; the role needs sts:GetWebIdentityToken, and the account outbound identity federation: %w", err)
	}
	return aws.ToString(reply.WebIdentityToken), nil
}

package instance

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"
	"github.com/aws/smithy-go/logging"
	"github.com/go-json-experiment/json"

	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/wire/secret"
)

// secretTimeout covers credentials and the SDK's retries, and leaves half of db.Timeout for the database.
const secretTimeout = 5 * time.Second

// password returns the source of the database's password, or nil if the URL has it.
// Its errors quote neither a bad name nor the secret's value, since either may be a password.
func (c Config) password(ctx context.Context) (db.Password, error) {
	secretARN := c.PasswordSecret
	if secretARN == "" {
		return c.Password, nil
	}
	name, err := arn.Parse(secretARN)
	if err != nil || name.Service != "secretsmanager" || name.Region == "" {
		return nil, errors.New("--database-password-secret takes a secret's ARN, as in arn:aws:secretsmanager:REGION:ACCOUNT:secret:NAME")
	}
	cfg, err := config.LoadDefaultConfig(ctx, config.WithLogger(logging.Nop{}), config.WithRegion(name.Region))
	if err != nil {
		return nil, fmt.Errorf("cannot load the AWS configuration; check AWS_PROFILE and the files in ~/.aws: %w", err)
	}
	client := secretsmanager.NewFromConfig(cfg)
	return func(ctx context.Context) (secret.Value, error) {
		ctx, cancel := context.WithTimeout(ctx, secretTimeout)
		defer cancel()
		out, err := client.GetSecretValue(ctx, &secretsmanager.GetSecretValueInput{SecretId: &secretARN})
		if err != nil {
			return secret.Value{}, fmt.Errorf("cannot read --database-password-secret; check the ARN and the permission secretsmanager:GetSecretValue: %w", err)
		}
		var value struct {
			Password string `json:"password"`
		}
		if json.Unmarshal([]byte(aws.ToString(out.SecretString)), &value) != nil || value.Password == "" {
			return secret.Value{}, errors.New(`--database-password-secret holds no password; store it as RDS does, as {"password":"…"}`)
		}
		return secret.Text(value.Password), nil
	}, nil
}

package main

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
	"github.com/voidkeys/voidkeys/internal/wire/secret"
	"github.com/voidkeys/voidkeys/internal/wire/textfile"
)

// settingsFlags are an endpoint's settings. They are pointers, so that only what is typed is sent.
type settingsFlags struct {
	Name        *string  `placeholder:"NAME" help:"A name that is unique in the project and tenant."`
	Format      *string  `enum:"void,quorvyn,standard" placeholder:"FORMAT" help:"The signature headers: void (in a new endpoint), quorvyn or standard."`
	Environment *string  `enum:"production,staging,development" placeholder:"NAME" help:"production (in a new endpoint), staging, or development, which allows http and the server's --dev-networks."`
	EventTypes  []string `placeholder:"TYPE" help:"The types that it gets, or families such as 'document.*' ('*' in a new endpoint)."`
	TenantID    *string  `name:"tenant-id" placeholder:"ID" help:"The tenant whose events it gets, or '*' for all."`
	HubID       *string  `name:"hub-id" placeholder:"ID" help:"The hub whose events it gets, or '*' for all."`
	RetryLimit  *int64   `placeholder:"N" help:"Retries after the first attempt, from 0 to 8 (5 in a new endpoint)."`
	Ordered     *bool    `help:"Send the events that share an order key one at a time, in the order of acceptance; --ordered=false ends that."`
	Description *string  `placeholder:"TEXT" help:"What it is for."`
	HeadersFile string   `notempty:"" placeholder:"FILE" help:"A file with all of its own headers, one 'Name: value' a line; - is standard input."`
}

func (f *settingsFlags) settings(con *console) (spec endpoint.Spec, err error) {
	for _, value := range []*string{f.Name, f.TenantID, f.HubID} {
		if value != nil && *value == "" { // most likely a variable that was not set, which must not remove anything
			return spec, endpoint.ErrEmptySetting
		}
	}
	spec = endpoint.Spec{
		Name: clearable(f.Name), TenantID: clearable(f.TenantID), HubID: clearable(f.HubID),
		Format: (*endpoint.Format)(f.Format), Environment: (*endpoint.Environment)(f.Environment),
		RetryLimit: f.RetryLimit, Ordered: f.Ordered, Description: f.Description,
	}
	if len(f.EventTypes) > 0 {
		spec.EventTypes = &f.EventTypes
	}
	if f.HeadersFile != "" {
		spec.Headers.Set = true
		spec.Headers.Values, err = parseFile(con, "--headers-file", f.HeadersFile, parseHeaders)
	}
	return spec, err
}

func clearable(value *string) endpoint.Clearable {
	if value == nil {
		return endpoint.Clearable{}
	}
	return endpoint.Clearable{Set: true, Value: *value}
}

// parseHeaders has errors that quote no line, since a value is a secret.
func parseHeaders(saved []byte) (map[string]secret.Value, error) {
	text, err := parseSecret(saved)
	if err != nil {
		return nil, err
	}
	headers := map[string]secret.Value{}
	for i, line := range strings.Split(text, "\n") {
		if strings.TrimSpace(line) == "" {
			continue
		}
		name, value, found := strings.Cut(line, ":")
		if !found {
			return nil, fmt.Errorf("line %d has no colon; write each header as Name: value", i+1)
		}
		name = http.CanonicalHeaderKey(strings.TrimSpace(name))
		if _, repeated := headers[name]; repeated {
			return nil, fmt.Errorf("line %d repeats a header; give each once", i+1)
		}
		headers[name] = secret.Text(strings.TrimSpace(value))
	}
	return headers, nil
}

// secretFileFlag has no twin that takes the secret itself, because other users of a machine can read a command line.
type secretFileFlag struct {
	SecretFile string `notempty:"" placeholder:"FILE" help:"A file with a secret that the receiver already has; - is standard input."`
}

// secret returns "" if no file is named.
func (f secretFileFlag) secret(con *console) (string, error) {
	if f.SecretFile == "" {
		return "", nil
	}
	return parseFile(con, "--secret-file", f.SecretFile, parseSecret)
}

// parseSecret refuses an empty file, which is what a secret that failed to load leaves.
func parseSecret(saved []byte) (string, error) {
	text, err := textfile.Decode(saved)
	if err == nil && len(text) == 0 {
		err = errors.New("the file is empty")
	}
	return string(text), err
}

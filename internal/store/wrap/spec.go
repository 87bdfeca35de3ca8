package wrap

import (
	"regexp"
	"strings"
)

const (
	keyIDPattern = `[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|mrk-[0-9a-f]{32}`
	aliasPattern = `alias/[A-Za-z0-9/_-]+`
)

var (
	localName = regexp.MustCompile(`^(?:` + keyIDPattern + `|` + aliasPattern + `)$`)
	arnName   = regexp.MustCompile(`^arn:([a-z-]+):kms:([a-z0-9-]+):([0-9]{12}):(?:key/(` + keyIDPattern + `)|(` + aliasPattern + `))$`)
)

// A kmsName is any of the four ways to name a KMS key: an id or an alias, bare or in an ARN.
type kmsName struct {
	text                       string
	partition, region, account string // empty unless text is an ARN
	id                         string // empty for an alias
}

func parseKMSName(text string) (kmsName, bool) {
	if m := arnName.FindStringSubmatch(text); m != nil {
		return kmsName{text: text, partition: m[1], region: m[2], account: m[3], id: m[4]}, true
	}
	if !localName.MatchString(text) {
		return kmsName{}, false
	}
	if strings.HasPrefix(text, "alias/") {
		return kmsName{text: text}, true
	}
	return kmsName{text: text, id: text}, true
}

func (n kmsName) isAlias() bool  { return n.id == "" }
func (n kmsName) isKeyARN() bool { return n.id != "" && n.region != "" }

// means reports whether n names the key with the given ARN. The replicas of a multi-Region key
// open each other's blobs, so they count as one key.
func (n kmsName) means(arn kmsName) bool {
	switch {
	case !arn.isKeyARN() || n.id != arn.id:
		return false
	case !n.isKeyARN():
		return true
	}
	return n.partition == arn.partition && n.account == arn.account &&
		(n.region == arn.region || strings.HasPrefix(n.id, "mrk-"))
}

// Same reports whether two Wrapper names mean one key, as the replicas of a multi-Region key do.
func Same(a, b string) bool {
	x, _ := parseKMSName(a)
	y, _ := parseKMSName(b)
	return a == b || x.isKeyARN() && x.means(y)
}

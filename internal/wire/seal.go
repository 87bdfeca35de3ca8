package wire

import "bytes"

// SealLine begins a seal, which is the statement that closes an archive's manifest.
const SealLine = "voidkeys-seal-v1\n"

// IsSeal reports whether text claims to be a seal. A reader must take nothing else for one, not even
// the same text after a byte order mark, since the server signs all other text as a snapshot.
func IsSeal(text []byte) bool { return bytes.HasPrefix(text, []byte(SealLine)) }

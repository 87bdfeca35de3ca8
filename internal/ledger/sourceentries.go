package ledger

import "golang.org/x/mod/sumdb/tlog"

// Info describes the ledger as the mirror's label has it. It has no key if the label is lost.
func (s *Source) Info() Info {
	info := Info{Identity: s.label.Identity, Size: s.tree.N}
	for _, earlier := range s.label.Previous {
		earlier.Salt = ""
		info.Previous = append(info.Previous, earlier)
	}
	return info
}

// ReceiptAt makes the receipt of one of the entries in the latest tree.
func (s *Source) ReceiptAt(index int64) (string, error) {
	proof, err := tlog.ProveRecord(s.tree.N, index, s.hashes(s.tree.N))
	if err != nil {
		return "", err
	}
	lines, err := s.bundle(index/tileWidth, s.tree.N)
	if err != nil {
		return "", err
	}
	return formatReceipt(lines[index%tileWidth], index, proof, s.checkpoint), nil
}

// EachSignature visits every signature that the mirror records. What it has shown counts only if it returns nil.
func (s *Source) EachSignature(visit func(Signature)) error {
	if s.noTree != nil {
		return s.noTree
	}
	return s.scan(s.tree, func(_ int64, line []byte) error {
		if !hasType(line, typeSnapshot) {
			return nil
		}
		entry, err := parseLeaf(line)
		visit(entry.Signature)
		return err
	})
}

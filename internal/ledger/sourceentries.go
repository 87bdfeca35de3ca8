package ledger

// Info describes the ledger as the mirror's label has it. It has no key if the label is lost.
func (s *Source) Info() Info { return newInfo(s.label.Identity, s.label.Previous, s.tree.N) }

// ReceiptAt makes the receipt of one of the entries in the latest tree.
func (s *Source) ReceiptAt(index int64) (string, error) {
	if index < 0 || index >= s.tree.N {
		return "", ErrNotInMirror
	}
	lines, err := s.bundle(index/tileWidth, s.tree.N)
	if err != nil {
		return "", err
	}
	return proveEntry(s.hashes(s.tree.N), s.tree.N, index, lines[index%tileWidth], s.checkpoint)
}

// EachSignature visits every signature that the mirror records. What it has shown counts only if it returns nil.
func (s *Source) EachSignature(visit func(Signature)) error {
	if s.noTree != nil {
		return s.noTree
	}
	return s.bundles(s.tree.N).scan(s.tree, func(_ int64, line []byte) error {
		if !hasType(line, typeSnapshot) {
			return nil
		}
		entry, err := parseLeaf(line)
		visit(entry.Signature)
		return err
	})
}

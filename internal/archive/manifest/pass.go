package manifest

import "golang.org/x/sync/errgroup"

const chunkLines = 300 // three full lookups

// A pass is one reading of the manifest, a chunk of rows at a time.
type pass struct {
	selects func(row) bool
	workers int
	// prepare gets the selected rows of a chunk together, and work then gets each of them, several at once.
	prepare func([]*row)
	work    func(*row) error
	// then gets every row, in order, with the result of its work if it had any. Its error ends the pass.
	then func(r row, result error) error
}

func (m *Manifest) run(p pass) error {
	var chunk []row
	for r, err := range m.rows() {
		if err != nil {
			return err
		}
		if len(chunk) == chunkLines {
			if err := m.runChunk(p, chunk); err != nil {
				return err
			}
			chunk = chunk[:0]
		}
		chunk = append(chunk, r)
	}
	return m.runChunk(p, chunk)
}

func (m *Manifest) runChunk(p pass, chunk []row) error {
	var selected []*row
	for i := range chunk {
		if p.selects(chunk[i]) {
			selected = append(selected, &chunk[i])
		}
	}
	p.prepare(selected)
	results := make([]error, len(chunk))
	var group errgroup.Group
	group.SetLimit(p.workers)
	for i := range chunk {
		if p.selects(chunk[i]) {
			group.Go(func() error {
				results[i] = p.work(&chunk[i])
				m.report.Meter.File()
				return nil
			})
		}
	}
	_ = group.Wait()
	for i, r := range chunk {
		if err := p.then(r, results[i]); err != nil {
			return err
		}
	}
	return nil
}

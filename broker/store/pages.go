package store

import "github.com/warren-mq/warren/broker/store/disk"

// The index's page file goes with the process, and something else may take its room before the next
// start. The pages would then all stay in memory. So the ballast holds as much again, for a start to use.

func (s *Store) pagedBytes() int64 { return s.currentIndex().Totals().PagedBytes }

// A pageDir is a store's folder, whose temporary files may draw on the ballast while the store recovers.
type pageDir struct {
	disk.Dir
	store *Store
}

func (d pageDir) Temp() (file disk.TempFile, err error) {
	err = d.store.withRoomForPages(func() (err error) {
		file, err = d.Dir.Temp()
		return err
	})
	if err != nil {
		return nil, err
	}
	return pageFile{file, d.store}, nil
}

type pageFile struct {
	disk.TempFile
	store *Store
}

func (f pageFile) WriteAt(data []byte, offset int64) (n int, err error) {
	err = f.store.withRoomForPages(func() (err error) {
		n, err = f.TempFile.WriteAt(data, offset)
		return err
	})
	return n, err
}

func (s *Store) withRoomForPages(write func() error) error {
	if err := write(); !isFull(err) || !s.recovering.Load() {
		return err
	}
	return s.ballast.use(forMessages, s.segmentSize/32, write)
}

package btree

// A pageList orders pages by when they were last used.
type pageList struct {
	newest, oldest *page
	len            int
}

// pushNewest moves a page here from whatever list it is on.
func (l *pageList) pushNewest(pg *page) {
	if l.newest == pg {
		return
	}
	pg.unlink()
	pg.list, pg.older = l, l.newest
	if l.newest != nil {
		l.newest.newer = pg
	} else {
		l.oldest = pg
	}
	l.newest = pg
	l.len++
}

func (pg *page) unlink() {
	l := pg.list
	if l == nil {
		return
	}
	if pg.newer != nil {
		pg.newer.older = pg.older
	} else {
		l.newest = pg.older
	}
	if pg.older != nil {
		pg.older.newer = pg.newer
	} else {
		l.oldest = pg.newer
	}
	pg.list, pg.newer, pg.older = nil, nil, nil
	l.len--
}

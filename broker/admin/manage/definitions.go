package manage

import (
	"cmp"

	"github.com/warren-mq/warren/broker/admin/backup"
	"github.com/warren-mq/warren/broker/admin/definitions"
)

// Export returns the broker's definitions or, if one is named, a virtual host's.
func (c *Caller) Export(vhost string) (*definitions.File, error) {
	_, err := c.scope(vhost)
	if err := cmp.Or(c.require(administrator), err); err != nil {
		return nil, err
	}
	return backup.Export(c.broker, c.server.Config().Version, vhost)
}

// Import adds a definitions file to the broker, or to one virtual host, as one atomic change.
func (c *Caller) Import(data []byte, vhost string) (*backup.Report, error) {
	if err := c.require(administrator); err != nil {
		return nil, err
	}
	im, err := backup.NewImport(c.broker, data, vhost)
	if err != nil {
		return nil, err
	}
	return &im.Report, c.administer(im.Apply)
}

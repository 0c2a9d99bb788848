package manage

import (
	"cmp"

	"github.com/warren-mq/warren/broker/admin/importexport"
)

// Export returns the broker's definitions or, if one is named, a virtual host's. Call BeginStream before writing them.
func (c *Caller) Export(vhost string) (*importexport.Export, error) {
	_, err := c.scope(vhost)
	if err := cmp.Or(c.require(administrator), err); err != nil {
		return nil, err
	}
	export := &importexport.Export{Broker: c.broker, VHost: vhost}
	export.Version, export.ClusterName = c.Identity()
	return export, nil
}

// Import adds a definitions file to the broker, or to one virtual host, as one atomic change.
// A dry run gives the same report or refusal, and changes nothing.
func (c *Caller) Import(data []byte, vhost string, dryRun bool) (*importexport.Report, error) {
	_, err := c.scope(vhost)
	if err := cmp.Or(c.require(administrator), err); err != nil {
		return nil, err
	}
	im, err := importexport.NewImport(c.broker, data, vhost)
	if err != nil {
		return nil, err
	}
	im.DryRun = dryRun
	return &im.Report, c.change(im.Apply)
}

package transport

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"
)

var errAuthentication = errors.New("authentication failed")

// authenticate runs [Config.Authenticate], if there is one, over the other layers.
func (t *Client) authenticate(c *conn, deadline time.Time) error {
	if t.config.Authenticate == nil {
		return nil
	}
	ctx, cancel := context.WithDeadline(t.ctx, deadline)
	defer cancel()
	err := c.link.Authenticate(func(conn net.Conn) (net.Conn, error) {
		return t.config.Authenticate(ctx, conn, t.config.ServerName)
	})
	if err != nil {
		return fmt.Errorf("%w: %w", errAuthentication, err)
	}
	return nil
}

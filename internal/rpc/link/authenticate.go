package link

import "net"

// Authenticate runs a handshake over the layers so far. If that returns another
// connection than it was given, the result becomes a layer.
func (c *Conn) Authenticate(handshake func(net.Conn) (net.Conn, error)) error {
	below := c.below()
	layer, err := handshake(below)
	// After a failure this sends the message that tells the peer why.
	if flushErr := c.Flush(); err == nil {
		err = flushErr
	}
	if err == nil && layer != below {
		c.push(layer, readBufferSize)
		c.brokenByTimeout = true
	}
	return err
}

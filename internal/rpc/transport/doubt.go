package transport

import "fmt"

// AfterDoubt returns err, the result of sending events again, with the text of the
// failure that left them in doubt. Only err is wrapped, since it alone says how the
// agent is now.
func AfterDoubt(cause, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s; on the next attempt: %w", cause.Error(), err)
}

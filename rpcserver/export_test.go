package rpcserver

// BudgetInUse returns the bytes that calls hold.
func (s *Server) BudgetInUse() int {
	s.budget.mu.Lock()
	defer s.budget.mu.Unlock()
	return s.budget.used
}

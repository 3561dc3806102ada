package lines

// Fit returns how many bytes of text a [Reader] with that limit would give as its
// first piece. It is for callers that find the ends of lines themselves.
func Fit(text []byte, limit int) int {
	if len(text) <= limit {
		return len(text)
	}
	return boundary(text, limit)
}

package interceptor

import (
	"slices"

	"example.com/millrace/agent/component"
)

func (s *search) Differences() component.Differences {
	return component.Differences{}.If(s.regex != nil && s.regex.Backtracks(),
		"A regular expression that needs backtracking, such as one with look-around, stops after `regexTimeout` or at a "+
			"memory limit; Flume runs without a limit, or overflows its stack.")
}

func (x *regexExtractor) Differences() component.Differences {
	readsDates := slices.ContainsFunc(x.serializers, func(s serializer) bool {
		_, ok := s.(*millis)
		return ok
	})
	return x.search.Differences().
		Always("A group that takes no part in the match sets no header, where Flume stores a null.").
		If(readsDates, "A date that cannot be parsed sets no header, where Flume fails the batch.")
}

func (f *regexFilter) Differences() component.Differences {
	return f.search.Differences().If(f.regex != nil, "Bodies are matched as UTF-8, where Flume uses the platform's charset.")
}

func (s *searchReplace) Differences() component.Differences {
	return s.search.Differences().
		If(s.charset == nil, "Invalid bytes in a UTF-8 body are kept, where Flume turns them into U+FFFD.").
		If(s.charset != nil, "A body that has a match and is not valid in `charset` goes to the dead-letter file, where Flume replaces the invalid bytes.")
}

func (*host) Differences() component.Differences {
	return component.Differences{}.Always(
		"If the DNS lookup of this host fails, the header gets an interface's address or the local host name, where Flume sets no header.")
}

func (*jsonHeader) Differences() component.Differences {
	return component.Differences{}.Always("Flume has no such type, and drops a source that names it.")
}

// Package prom exports the figures of the Millrace SDK to Prometheus. Register a
// collector for each part that the program uses:
//
//	prometheus.MustRegister(
//		prom.NewClientCollector(client),
//		prom.NewProducerCollector(p),
//		prom.NewLogCollector(handler),
//	)
//
// These, and [NewServerCollector], take one snapshot for each scrape, and cost nothing
// in between. An [AttemptCollector] adds the time that calls take.
//
// To register two producers, handlers or servers, tell them apart with a label from
// [prometheus.WrapRegistererWith].
//
// It is a module of its own, so that only the programs that import it depend on
// Prometheus.
package prom

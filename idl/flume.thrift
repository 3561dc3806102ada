/*
 * The service that a Flume Thrift source offers. Field numbers, method names
 * and the order of the statuses are what travels on the wire.
 */
namespace go thriftgen

/** One event. Both fields are written even when they are empty. */
struct ThriftFlumeEvent {
  1: required map<string, string> headers
  2: required binary body
}

/** The outcome of a call. Only OK means that the channel holds the events. */
enum Status {
  OK = 0
  FAILED = 1
  ERROR = 2
  UNKNOWN = 3
}

service ThriftSourceProtocol {
  /** Stores one event. */
  Status append(1: ThriftFlumeEvent event)

  /** Stores all of the events or none. */
  Status appendBatch(1: list<ThriftFlumeEvent> events)
}

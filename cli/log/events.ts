// Each event has the names of its further fields, and the compiler holds every entry to them.
/**
 * `edgetide start`, `edgetide agent` and `edgetide dns` log to standard error. The log is text on a terminal and JSON
 * lines elsewhere, unless `--log-format` says otherwise. A refusal to start is one plain message.
 *
 * Every JSON entry has `level`, `time` (ISO 8601, in UTC), `event` and `msg`. The text format shows only the time,
 * level and message. The levels are `error`, `warn`, `info`, `debug` and `trace`, and `--log-level` is `info` by
 * default.
 *
 * ```sh
 * journalctl -t edgetide -o cat | jq -R 'fromjson? | select(.event == "decision" and .service == "web")'
 * ```
 *
 * Edgetide logs no token, password, private key or secret. In what nodes log, it hides a URL's password and token, and
 * `Bearer` or `Basic` credentials. Anything else that your flow logs is written as it is.
 *
 * This log replaces the `console` logger in Node-RED's `logging` setting. Loggers there with a `handler` of their own
 * still work.
 */
export interface LogEvents {
  /** A service's count was decided. The level is `info`, or `debug` if the count stays. */
  decision: 'service' | 'site' | 'demand' | 'forecast' | 'before' | 'after' | 'reason';
  /** An interval's demand was counted. The level is `debug`. */
  sample: 'service' | 'site' | 'demand';
  /** An interval has no count. The level is `info`, or `warn` once the service is stale. */
  gap: 'service' | 'site' | 'reason' | 'stale';
  /** No forecast came in time. The level is `warn`. */
  overdue: 'service' | 'site';
  /** Demand within an interval is more than the target can serve. The level is `info`. */
  burst: 'service' | 'site' | 'demand';
  /** A service was `applied`, `deleted` or `seeded`, or its `unit` of demand changed. The level is `info`. */
  service: 'service' | 'change';
  /**
   * An instance has changed, or its `state` is `gone`. The level is `info`, or `warn` if it is failed or unready. An
   * agent logs this event too, and logs a repeat at `debug`.
   */
  instance: 'instance' | 'service' | 'build' | 'revision' | 'host' | 'state' | 'phase' | 'address' | 'reason';
  /** A host has changed, or its `state` is `removed`. The level is `info`, or `warn` if it is unreachable. */
  host: 'host' | 'state' | 'draining' | 'leaving' | 'reason';
  /**
   * A certificate's `change` is `new`, `problem`, `mended` or `expired`. The level is `info`, `warn` with a problem,
   * or `error` if no valid certificate serves.
   */
  certificate: 'service' | 'change' | 'serial' | 'reason';
  /** This orchestrator's role has changed. The level is `info`, or `warn` while it is stalled. */
  leadership: 'role' | 'epoch' | 'leader' | 'reason';
  /** Another name server's state has changed. The level is `info`, or `warn` if it is silent. */
  'name-server': 'nameServer' | 'state';
  /** `edgetide dns` follows an orchestrator. The level is `info`. */
  following: 'url' | 'epoch';
  /** `edgetide dns` keeps its last table, since the orchestrator knows less. The level is `warn`. */
  withheld: 'url';
  /** `edgetide dns` can follow no orchestrator. The level is `warn`. */
  alone: never;
  /**
   * The process itself has a fault, such as a full disk. The level is `error`, or `warn` from an agent or `edgetide
   * dns`. An agent adds its `host`.
   */
  fault: 'host';
  /**
   * The process is listening. An orchestrator gives `url`, an agent gives `url` and `host`, and `edgetide dns` gives
   * the other fields. The level is `info`.
   */
  started: 'url' | 'host' | 'zone' | 'address' | 'port';
  /** The process is ending. An agent adds its `host`. The level is `info`. */
  stopped: 'host';
  /** Node-RED logged this, at its own level. The fields are there if a node wrote the entry. */
  'node-red': 'node' | 'nodeType' | 'nodeName';
  /** A library or Node.js printed this. The level is `warn` or `error`. */
  console: never;
}

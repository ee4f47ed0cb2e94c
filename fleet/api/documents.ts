import type { Served } from './module.ts';

export interface Visit {
  /** Throws if none is running. */
  served(): Served;
  /** The path under which Node-RED's admin server is mounted, without a closing slash. */
  prefix: string;
  flowTrouble: string | undefined;
}

/** A read whose format is somebody else's standard, and so has no schema here. */
export interface Document {
  id: string;
  /** From the admin server's root. */
  path: string;
  summary: string;
  mediaType: string;
  write(visit: Visit): string | Promise<string>;
}

export const METRICS: Document = {
  id: 'getMetrics',
  path: '/metrics',
  summary: 'Figures of the fleet and of this process, for Prometheus',
  mediaType: 'text/plain; version=0.0.4',
  write: ({ served, flowTrouble }) => served().metrics.text(flowTrouble === undefined),
};

import { z } from 'zod';

/** What one instance did since its host's last report. Where requests are not seen, a connection stands for one. */
export interface InstanceLoad {
  id: string;
  inFlight: number;
  /** The mean of `inFlight` since the last report. */
  busy: number;
  answered: number;
  /** The time that the answered requests spent at the instance. It is absent where connections may just be idle. */
  servedMs?: number;
  /** The time for which it held no request. It is absent where requests are not seen. */
  idleMs?: number;
}

/** One host's report on one service. */
export interface LoadReport {
  spanMs: number;
  /** Requests that wait in the host's proxy for an instance with room. */
  queued: number;
  /** Those that are ready or draining. */
  instances: InstanceLoad[];
}

/** How a host's proxy rations one service's requests. */
export const rationSchema = z.object({
  /** The most requests that one instance is given at once. The rest wait for whichever instance has room first. */
  limit: z.int().positive(),
  /** The proxy lifts the limit once its queue has not been empty for this long, since no instance seems to be coming. */
  patienceMs: z.number().positive(),
});
export type Ration = z.output<typeof rationSchema>;

export const learnedSchema = z.object({
  concurrency: z
    .number()
    .optional()
    .describe('The requests that one instance works on at once. Absent until more have been seen to wait'),
  handled: z.number().describe('The most requests at once that an instance has been seen to take in its stride'),
  serviceMs: z.number().optional().describe('What a request takes when it does not wait'),
  rate: z.number().optional().describe('The requests a second that one instance can serve'),
  ceiling: z.int().optional().describe('More instances than this served no more, so the service stays here for now'),
});
/** What a service with no `capacity` has learned of its instances. */
export type Learned = z.output<typeof learnedSchema>;

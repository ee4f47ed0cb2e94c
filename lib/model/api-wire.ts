import type { z } from 'zod';
import type * as answers from './api-answers.ts';

// Only types come from the schemas, so that the dashboard can import this file without loading them.

/** The version of the orchestrator's HTTP API is in every path. */
export const API = '/api/v1';
export const DEFAULT_PORT = 1880;

export type Status = z.output<typeof answers.statusSchema>;
/** The status as it is given with `limit`: some of the services, and an outline in place of the hosts and the rest. */
export type StatusPart = Omit<Status, 'hosts'> & Required<Pick<Status, 'outline'>>;
export type ServiceStatus = Status['services'][number];
export type InstanceStatus = ServiceStatus['instances'][number];
export type NameServerStatus = Status['nameServers'][number];
export type HostView = z.output<typeof answers.hostViewSchema>;
export type Applied = z.output<typeof answers.appliedSchema>;
export type History = z.output<typeof answers.historySchema>;

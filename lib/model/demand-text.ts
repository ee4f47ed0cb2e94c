import type { Advice, DemandUnit } from './demand.ts';

/** What follows a figure of demand. */
export const UNIT_NAMES: Record<DemandUnit, string> = {
  requests: 'requests',
  connections: 'connections',
  mixed: 'requests and connections',
  lookups: 'lookups',
  cpu: 'millicores of CPU',
  outside: 'by an outside figure',
};

/** One line for each build. */
export function adviceLines(advice: readonly Advice[] = []): string[] {
  return advice.map(({ build, capacity, basis }) => {
    const whose = advice.length > 1 ? ` for build ${build}` : '';
    return capacity
      ? `Suggested${whose}: \`capacity: ${capacity}\`. ${basis}`
      : `No capacity to suggest${whose} yet. ${basis}`;
  });
}

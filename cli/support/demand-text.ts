import type { ServiceStatus } from '../../lib/model/api-wire.ts';
import type { Counts } from '../../lib/model/demand.ts';
import { adviceLines, UNIT_NAMES } from '../../lib/model/demand-text.ts';
import { formatNumber } from '../../lib/model/units.ts';

function seenText({ lookups, connections, requests }: Counts): string {
  const others = connections === null ? 'not counted' : connections - (requests ?? 0);
  const seen = [
    `lookups ${lookups}`,
    requests !== undefined && `requests ${requests}`,
    (requests === undefined || others !== 0) && `connections ${others}`,
  ];
  return seen.filter(Boolean).join(', ');
}

/** An orchestrator that has not been upgraded names no unit. */
export function demandLines({ unit, counts, advice }: Partial<ServiceStatus>): string[] {
  const name = unit && UNIT_NAMES[unit];
  const figure = counts && [formatNumber(counts.demand), name, `(${seenText(counts)})`].filter(Boolean).join(' ');
  const demand = figure
    ? `Demand in the last interval: ${figure}`
    : name && `Demand is counted ${unit === 'outside' ? name : `in ${name}`}.`;
  return [...(demand ? [demand] : []), ...adviceLines(advice)];
}

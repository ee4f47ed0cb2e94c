import { LookupCounter } from '../../dns-lb/lookup-counter.ts';
import { QueryHandler } from '../../dns-lb/query-handler.ts';
import { DNS_DEFAULTS } from '../../dns-lb/settings.ts';

/** A query handler with no socket, and all that it reports. */
export function observed(table, changes = {}) {
  const counter = new LookupCounter();
  const held = [];
  const limited = { slip: 0, drop: 0 };
  const handler = new QueryHandler(
    { ...DNS_DEFAULTS, ...changes },
    {
      counted: (lookup) => counter.add(lookup),
      held: (name) => held.push(name),
      limited: (verdict) => limited[verdict]++,
    },
  );
  const amend = (patch, now = 0) => handler.amend({ removed: [], ...patch }, now);
  amend(table);
  return { handler, amend, held, limited, counts: () => ({ ...counter.take() }) };
}

import type { Member } from '../etcd/ballot.ts';

/** What would change if another orchestrator took over from this one, or this one from it. */
export function disagreements(self: Member, others: readonly Member[]): string[] {
  return others.flatMap((other) => {
    const differ = (field: 'flows' | 'interval'): boolean =>
      self[field] !== undefined && other[field] !== undefined && self[field] !== other[field];
    const both = [self.name, other.name].sort().join(' and ');
    const warnings = [
      differ('flows') &&
        `${both} run different flows, so a failover would change how services scale. Deploy the same flows on both.`,
      differ('interval') &&
        `${self.name} counts demand every ${self.interval} s and ${other.name} every ${other.interval} s. Give both the same --interval.`,
      self.url === other.url && `${both} both say that they are at ${self.url}. Give each its own --advertise-url.`,
    ];
    return warnings.filter((warning) => warning !== false);
  });
}

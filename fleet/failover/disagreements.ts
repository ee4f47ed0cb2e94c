import type { Member } from '../etcd/ballot.ts';

/** What would change if another orchestrator took over from this one, or this one from it. */
export function disagreements(self: Member, others: readonly Member[]): string[] {
  const all = others.flatMap((other) => {
    const differ = (field: 'flows' | 'interval'): boolean =>
      self[field] !== undefined && other[field] !== undefined && self[field] !== other[field];
    const both = [self.name, other.name].sort().join(' and ');
    const [weak, alsoWeak] = [self, other].filter(({ handicap }) => handicap !== undefined);
    const warnings = [
      weak !== undefined &&
        alsoWeak === undefined &&
        `${weak.name} could not scale as leader, since ${weak.handicap}. Look at its log.`,
      differ('flows') &&
        `${both} run different flows, so a failover would change how services scale. Deploy the same flows on both.`,
      differ('interval') &&
        `${self.name} counts demand every ${self.interval} s and ${other.name} every ${other.interval} s. Give both the same --interval.`,
      self.url === other.url && `${both} both say that they are at ${self.url}. Give each its own --advertise-url.`,
    ];
    return warnings.filter((warning) => warning !== false);
  });
  return [...new Set(all)];
}

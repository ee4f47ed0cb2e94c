import type { Member } from './etcd/ballot.ts';

/** What an agent last said of its leader. */
export interface Allegiance {
  epoch: number;
  /** For how long no leader of that epoch has listened to it. An older agent does not say. */
  unledMs?: number;
  /** Whether it runs a service that this fleet does not have, which a leader would remove. */
  runsStrangers: boolean;
}

/**
 * The epoch that a leader in `own` may rise above, as after etcd and the stores were restored from backups. Agents that
 * another leader still listens to, or whose instances may be another fleet's, are left for the owner to settle.
 */
export function abandonedEpoch(own: number, agents: readonly Allegiance[], patienceMs: number): number | undefined {
  const ahead = agents.filter(({ epoch }) => epoch > own);
  const areAbandoned = ahead.every(({ unledMs = 0, runsStrangers }) => unledMs >= patienceMs && !runsStrangers);
  return ahead.length > 0 && areAbandoned ? Math.max(...ahead.map(({ epoch }) => epoch)) : undefined;
}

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

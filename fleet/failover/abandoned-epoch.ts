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

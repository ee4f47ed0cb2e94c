import { FULL_WEIGHT, type Instance } from '../../lib/model/instance.ts';
import type { Weights } from './weights.ts';

/**
 * The ready instances on forwarded hosts whose weight in HAProxy is not what it should be. None gets 0, since
 * resolvers may still send clients to a host whose instances are all to have none.
 */
export function reweighed(instances: readonly Instance[], weights: Weights): [Instance, number][] {
  const forwarded = instances.filter(({ state, hostAddress }) => state === 'ready' && hostAddress);
  return [...Map.groupBy(forwarded, ({ host }) => host).values()].flatMap((onHost) => {
    const heaviest = Math.max(...onHost.map(({ id }) => weights.get(id) ?? 1));
    return onHost.flatMap((instance): [Instance, number][] => {
      const relative = heaviest > 0 ? (weights.get(instance.id) ?? 1) / heaviest : 1;
      const weight = Math.max(Math.round(relative * FULL_WEIGHT), 1);
      // An agent from before weights reports none, and would be told for ever.
      return instance.weight === undefined || instance.weight === weight ? [] : [[instance, weight]];
    });
  });
}

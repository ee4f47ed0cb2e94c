import { State } from '../../fleet/state/state.ts';
import { VirtualClock } from '../simulation/virtual-clock.ts';
import { scratchDir } from './scratch.ts';

/** A real state on virtual time, whose hosts have no agents: the test speaks for them. */
export function idleState(t, options = {}) {
  const clock = new VirtualClock();
  const state = new State(scratchDir(), { clock, ...options });
  t.after(() => state.store.close());
  const adopt = (kind, key, value) => state.catalogue.adopt([{ kind, key, value }]);
  const setHost = ({ state: linkState, info, ...entry }) => {
    adopt('hosts', entry.name, entry);
    state.hosts.update(entry.name, { state: linkState, info, settled: true });
  };
  return {
    state,
    clock,
    adopt,
    setHost,
    /** The host's link is made again, as after a restart of its agent. */
    reconnect(host, snapshot = {}) {
      state.agentSaid(host.name, { type: 'snapshot', host: host.info, instances: [], ...snapshot });
      setHost(host);
    },
  };
}

import { LocalClient } from '../../fleet/api/local-client.ts';
import { listSites, removeSite, setSite } from '../../fleet/control/sites.ts';
import { seedHistory } from '../../fleet/demand/seed.ts';
import { Fleet, modulesOf, openModules } from '../../fleet/index.ts';

/** Every part of a fleet under one name, with its commands, for tests that look inside. */
export function partsOf(fleet) {
  if (!fleet) return undefined;
  const modules = modulesOf(fleet);
  const { state, dns, hosts, demand, control, metrics, comparisons } = modules;
  return {
    state,
    ...state,
    ...dns,
    ...hosts,
    ...demand,
    ...control,
    metrics,
    comparisons,
    modules,
    facade: fleet,
    failover: fleet.failover,
    client: new LocalClient(modules),
    get interval() {
      return state.interval;
    },
    set interval(seconds) {
      state.interval = seconds;
    },
    subscribe: (listener) => state.subscribe(listener),
    service: (name) => state.catalogue.service(name),
    apply: (service) => control.services.apply(service),
    deleteService: (name) => control.services.remove(name),
    scale: (...asked) => control.scaling.scale(...asked),
    setTarget: (decision) => control.scaling.setTarget(decision),
    sites: {
      list: () => listSites(state),
      set: (...site) => setSite(state, ...site),
      remove: (name) => removeSite(state, name),
    },
    seed: (name, seed) => seedHistory(state, name, seed),
    close: () => fleet.close(),
  };
}

/** `outside` is what `openModules` takes, such as an election or a clock. */
export const openFleet = (dataDir, outside = {}) => partsOf(new Fleet(openModules(dataDir, outside)));

import type { Demand } from '../demand/index.ts';
import type { Dns } from '../dns/index.ts';
import type { Hosts } from '../hosts/index.ts';
import type { State } from '../state/index.ts';
import type { InspectImage } from './pin-images.ts';
import { Reconciler } from './reconciler.ts';
import { Rollouts } from './rollout/rollouts.ts';
import { ScaleToZero } from './scale-to-zero.ts';
import { Scaling } from './scaling.ts';
import { Secrets } from './secrets.ts';
import { Services } from './services.ts';
import { Volumes } from './volumes/volumes.ts';

export interface Control {
  reconciler: Reconciler;
  scaling: Scaling;
  scaleToZero: ScaleToZero;
  services: Services;
  secrets: Secrets;
  volumes: Volumes;
}

export function openControl(state: State, dns: Dns, hosts: Hosts, demand: Demand, inspect?: InspectImage): Control {
  const reconciler = new Reconciler(state, dns, hosts.commands);
  const scaling = new Scaling(state, dns.publisher.routing, demand, reconciler);
  const volumes = new Volumes(state, hosts.links, reconciler);
  const services = new Services(state, dns, scaling, volumes, inspect);
  new Rollouts(state, dns.nameServers, reconciler);
  return {
    reconciler,
    scaling,
    services,
    volumes,
    scaleToZero: new ScaleToZero(state, dns.nameServers, demand.bursts, scaling),
    secrets: new Secrets(state, dns.certificates, (entry) => services.revise(entry)),
  };
}

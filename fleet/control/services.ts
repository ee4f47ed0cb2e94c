import type { Applied } from '../../lib/model/api-wire.ts';
import type { Service } from '../../lib/model/service.ts';
import { checkTls } from '../dns/certificates/check.ts';
import type { Fleet } from '../index.ts';
import { specsOf } from '../state/specs.ts';
import { pinImages } from './pin-images.ts';
import { checkNoClash, checkPorts, portWarnings } from './ports.ts';
import { revisionsIn } from '../state/revisions.ts';
import { pinSecrets } from './secrets.ts';
import { warningsFor } from './service-warnings.ts';
import type { ServiceEntry } from '../state/catalogue.ts';

/** Checks the service against the fleet and pins its images and secrets. Stores it only if that changes anything. */
export async function applyService(fleet: Fleet, service: Service): Promise<Applied> {
  const { catalogue } = fleet.store;
  checkPorts(service, fleet.hosts.all());
  const tlsWarnings = checkTls(fleet, service, Date.now());
  const { images, ...pins } = await pinImages(service, catalogue.services.get(service.name), catalogue.registries);
  return catalogue.inTurn(() => storeIfChanged(fleet, service, images, [...pins.warnings, ...tlsWarnings]));
}

async function storeIfChanged(
  fleet: Fleet,
  asked: Service,
  images: Applied['images'],
  earlier: string[],
): Promise<Applied> {
  const { catalogue } = fleet.store;
  const secrets = pinSecrets(asked, catalogue.secrets);
  const existing = catalogue.services.get(asked.name);
  const service = withProbeInUse({ service: asked, images, secrets, revision: 0 }, existing);
  const warnings = [
    ...earlier,
    ...fleet.zone.admit(service),
    ...warningsFor({ service, images, revision: 0 }, fleet.hosts.all()),
    ...portWarnings({ service, images, revision: 0 }, catalogue.services, fleet.hosts.all()),
  ];
  const applied = (revision: number, changed: boolean): Applied => {
    return { service, images, revision, changed, stateful: fleet.volumes.status(service.name), warnings };
  };
  // Applying what was rolled back tries it again.
  if (
    existing &&
    existing.rollout?.state !== 'rolled-back' &&
    textOf(existing) === textOf({ service, images, secrets })
  ) {
    return applied(existing.revision, false);
  }
  // Nothing is awaited between this and the write, so of two applies at once the second sees the first.
  checkNoClash({ service, images, revision: 0 }, catalogue.services, fleet.hosts.all());
  return applied((await fleet.revise({ service, images, secrets })).revision, true);
}

/** The order of builds matters, so definitions are compared as text. That of `health` among the fields does not. */
function textOf({ service: { health, ...service }, images = {}, secrets }: Omit<ServiceEntry, 'revision'>): string {
  return JSON.stringify([service, health, images, secrets]);
}

/** A file that names no probe keeps the `tcp` one that its instances have, until they are replaced for another reason. */
function withProbeInUse(next: ServiceEntry, existing: ServiceEntry | undefined): Service {
  if (next.service.health !== undefined) return next.service;
  const kept: ServiceEntry = { ...next, service: { ...next.service, health: 'tcp' } };
  const releasesOf = (entry: ServiceEntry): string =>
    `${specsOf({ ...entry, rollout: undefined }).map(({ release }) => release)}`;
  const runsAsKept = (entry: ServiceEntry): boolean =>
    entry.service.health === 'tcp' && releasesOf(entry) === releasesOf(kept);
  return (revisionsIn(existing).some(runsAsKept) ? kept : next).service;
}

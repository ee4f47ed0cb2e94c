import type { Applied } from '../model/api-wire.ts';
import type { Service } from '../model/service.ts';
import { checkTls } from './certificates/check.ts';
import type { Fleet } from './fleet.ts';
import { pinImages } from './pin-images.ts';
import { checkNoClash, checkPorts, portWarnings } from './ports.ts';
import { pinSecrets } from './secrets.ts';
import { warningsFor } from './service-warnings.ts';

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
  service: Service,
  images: Applied['images'],
  earlier: string[],
): Promise<Applied> {
  const { catalogue } = fleet.store;
  const warnings = [
    ...earlier,
    ...fleet.zone.admit(service),
    ...warningsFor({ service, images, revision: 0 }, fleet.hosts.all()),
    ...portWarnings({ service, images, revision: 0 }, catalogue.services, fleet.hosts.all()),
  ];
  const secrets = pinSecrets(service, catalogue.secrets);
  const existing = catalogue.services.get(service.name);
  const stored = JSON.stringify([existing?.service, existing?.images ?? {}, existing?.secrets]);
  // Applying what was rolled back tries it again.
  if (existing && existing.rollout?.state !== 'rolled-back' && stored === JSON.stringify([service, images, secrets])) {
    return { service, images, revision: existing.revision, changed: false, warnings };
  }
  // Nothing is awaited between this and the write, so of two applies at once the second sees the first.
  checkNoClash({ service, images, revision: 0 }, catalogue.services, fleet.hosts.all());
  const { revision } = await fleet.revise({ service, images, secrets });
  return { service, images, revision, changed: true, warnings };
}

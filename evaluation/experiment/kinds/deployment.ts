import type { ImageSource } from '../../../lib/model/instance.ts';
import type { Measurement } from '../results/result.ts';
import { labelsOf, onOneHost, type Variant } from '../run/variants.ts';
import type { Refusal } from '../scenario/file.ts';
import type { ScenarioOf } from '../scenario/schema.ts';
import { type Case, type Design, peakOf, type RunContext } from './kind.ts';

async function startAndRemove(context: RunContext, image: ImageSource): Promise<Measurement[]> {
  const { service, usage, signal, record } = context;
  const ordered = Date.now();
  const allocation = await service.start(1, signal);
  const allocationCpuPeak = peakOf(await usage.since(ordered, signal), 'hostCpu');
  const dismissed = Date.now();
  await service.stop(signal);
  const removalCpuPeak = peakOf(await usage.since(dismissed, signal), 'hostCpu');

  const { host, pull, boot, probe, removal, ...deploy } = await service.lastDeploy();
  const times = { allocation, pull: pull / 1000, boot: boot / 1000, probe: probe / 1000 };
  const values = { ...times, removal: removal && removal / 1000, allocationCpuPeak, removalCpuPeak };
  record({ kind: 'start', time: ordered, labels: { host }, values });
  if (deploy.image !== image) throw new Error(`The image was ${deploy.image} on ${host}, and not ${image}.`);
  return [{ labels: {}, values }];
}

function caseOf(variant: Variant, image: ImageSource): Case {
  const placed = onOneHost(variant);
  return {
    condition: { ...labelsOf(variant), image },
    placed: [placed],
    pulls: image === 'pulled',
    async prepare({ service, images, signal, warn }): Promise<void> {
      if (image === 'local') await images.preload(placed, signal);
      else warn(...(await images.evict(placed)));
      await service.define([placed]);
    },
    measure: (context) => startAndRemove(context, image),
  };
}

export function deployment({ images }: ScenarioOf<'deployment'>, variants: Variant[], refusal: Refusal): Design {
  const cases = variants.flatMap((variant) =>
    images.filter((image) => image === 'local' || variant.build.image).map((image) => caseOf(variant, image)),
  );
  if (cases.length === 0) {
    throw refusal(['images'], 'is only pulled, and processes have no image', 'Add local, or a build with an image.');
  }
  const bySize = { x: 'size', series: ['build'] };
  return {
    cases,
    seconds: 2,
    figures: [
      { title: 'Allocation time', kind: 'bars', metrics: ['allocation'], ...bySize },
      { title: 'Allocation time, run by run', kind: 'boxes', metrics: ['allocation'], ...bySize },
      { title: 'CPU peak during allocation', kind: 'bars', metrics: ['allocationCpuPeak'], ...bySize },
      { title: 'Removal time', kind: 'bars', metrics: ['removal'], ...bySize },
      { title: 'CPU peak during removal', kind: 'boxes', metrics: ['removalCpuPeak'], ...bySize },
    ],
  };
}

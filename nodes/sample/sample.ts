import type { NodeAPI } from 'node-red';
import { type Batch, describeBatch } from '../../experiment/load.ts';
import { SAMPLE_PORT } from '../../experiment/sample-service.ts';
import { type Behaviour, type Context, defineNode } from '../common/define-node.ts';
import { RANGES, within } from '../common/ranges.ts';
import { filled, formNumber } from '../common/settings.ts';
import { SampleRun } from './sample-run.ts';

function sample({ id, form, fleet, send, show, fail }: Context): Behaviour {
  const service = String(filled(form.service) ?? 'sample');
  const port = formNumber(form.port, SAMPLE_PORT, within(RANGES.port), 'The port');
  const settings = { service, port, load: form.load !== false };
  const key = JSON.stringify([settings, fleet.interval]);
  const run = fleet.companions.take(key, id, () => new SampleRun(fleet, settings)) as SampleRun;
  let closed = false;

  const onBatch = (batch: Batch): void => {
    show(batch.failed > 0 ? 'red' : 'green', describeBatch(batch));
    send({ topic: service, payload: { ...batch } });
  };
  run.on('batch', onBatch);
  show('blue', 'starting three agents');
  run.started
    .then(
      (name) => closed || show('green', `${name}:${port}`),
      (error: unknown) => {
        if (!closed) fail(error);
        return fleet.companions.revoke(run);
      },
    )
    .catch(fail);

  return {
    onClose(): void {
      closed = true;
      run.off('batch', onBatch);
      fleet.companions.release(id);
    },
  };
}

export default function register(RED: NodeAPI): void {
  defineNode(RED, 'edgetide-sample', sample);
}

import type { NodeAPI } from 'node-red';
import { type Batch, describeBatch } from '../../evaluation/experiment/load.ts';
import { SAMPLE_PORT } from '../../evaluation/experiment/samples/builds.ts';
import { type Behaviour, type Context, defineNode } from '../common/define-node.ts';
import { RANGES, within } from '../common/ranges.ts';
import { filled, formNumber } from '../common/settings.ts';
import { SampleRun } from './sample-run.ts';

function sample({ id, form, fleet, send, show, fail }: Context): Behaviour {
  const service = String(filled(form.service) ?? 'sample');
  const port = formNumber(form.port, SAMPLE_PORT, within(RANGES.port), 'The port');
  const settings = { service, port, load: form.load !== false };
  const key = JSON.stringify([settings, fleet.interval]);
  let run: SampleRun | undefined;

  const onBatch = (batch: Batch): void => {
    show(batch.failed > 0 ? 'red' : 'green', describeBatch(batch));
    send({ topic: service, payload: { ...batch } });
  };
  const begin = (): void => {
    const taken = fleet.companions.take(key, id, () => new SampleRun(fleet, settings)) as SampleRun;
    run = taken.on('batch', onBatch);
    show('blue', 'starting three agents');
    taken.started
      .then(
        (name) => run === taken && show('green', `${name}:${port}`),
        (error: unknown) => {
          if (run === taken && letGo()) fail(error);
          return fleet.companions.revoke(taken);
        },
      )
      .catch(fail);
  };
  const letGo = (): SampleRun | undefined => {
    const held = run?.off('batch', onBatch);
    run = undefined;
    return held;
  };
  if (fleet.leadership.leads) begin();

  return {
    // It runs on the leader alone, since a new leader forgets the last one's local agents.
    onEvent(event): void {
      if (event.type !== 'leadership') return;
      if (event.role === 'leader' && !run) begin();
      const ended = event.role === 'standby' && letGo();
      if (ended) fleet.companions.revoke(ended).catch(fail);
    },
    onClose(): void {
      letGo();
    },
  };
}

export default function register(RED: NodeAPI): void {
  defineNode(RED, 'edgetide-sample', sample);
}

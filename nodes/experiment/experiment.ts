import type { NodeAPI } from 'node-red';
import { timeLeftText } from '../../evaluation/experiment/results/quantities.ts';
import type { Progress, Saved } from '../../evaluation/experiment/run/experiment.ts';
import { plural } from '../../lib/model/units.ts';
import type { Behaviour, Context } from '../common/define-node.ts';
import { defineNode } from '../common/define-node.ts';
import { type Form, filled } from '../common/settings.ts';
import type { Message } from '../common/topic.ts';
import { type Order, Runner } from './runner.ts';

function orderOf(form: Form, message: Message): Order {
  const registry = filled(message.registry) ?? filled(form.registry);
  return {
    scenario: String(filled(message.scenario) ?? filled(form.scenario) ?? 'deployment'),
    quick: (message.quick ?? form.quick) === true,
    registry: registry === undefined ? undefined : String(registry),
    shaping: form.shaping !== false,
  };
}

function experiment({ id, form, fleet, send, show, fail }: Context): Behaviour {
  const runner = fleet.companions.take(`experiment ${id}`, id, () => new Runner(fleet)) as Runner;
  function showProgress(progress: Progress | undefined): void {
    if (progress?.type === 'waiting') show('yellow', progress.reason);
    if (progress?.type !== 'run') return;
    show('blue', `run ${progress.number} of ${progress.runs}, ${timeLeftText(progress.secondsLeft)}`);
  }
  runner.on('progress', (progress: Progress) => {
    showProgress(progress);
    send([null, { topic: progress.type, payload: structuredClone(progress) }]);
  });
  runner.on('done', ({ result: { name, runs, interrupted }, summary, files }: Saved) => {
    const failed = runs.filter(({ error }) => error).length;
    const outcome = interrupted ? 'interrupted' : `${plural(runs.length, 'run')}, ${failed || 'none'} failed`;
    show(interrupted || failed > 0 ? 'yellow' : 'green', `${name}: ${outcome}`);
    send([{ topic: name, payload: summary, files }, null]);
  });
  runner.on('failed', fail);
  showProgress(runner.latest);

  return {
    idle: 'waiting for a message',
    async onInput(message): Promise<undefined> {
      if (message.stop) await runner.close();
      else runner.start(orderOf(form, message));
    },
    onClose(): void {
      runner.removeAllListeners();
    },
  };
}

export default function register(RED: NodeAPI): void {
  defineNode(RED, 'edgetide-experiment', experiment);
}

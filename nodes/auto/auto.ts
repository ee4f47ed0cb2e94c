import type { NodeAPI } from 'node-red';
import { createAuto } from '../../forecast/auto.ts';
import { stepsToCover } from '../../forecast/horizon.ts';
import { parseTopic } from '../../model/events.ts';
import { parseTimeZone } from '../../model/time-zone.ts';
import { defineNode } from '../common/define-node.ts';
import { predictorBehaviour } from '../common/predictor-node.ts';
import { filled } from '../common/settings.ts';

export default function register(RED: NodeAPI): void {
  defineNode(RED, 'edgetide-auto', (context) => {
    const { form, fleet } = context;
    const timeZone = parseTimeZone(filled(form.timeZone) ?? Intl.DateTimeFormat().resolvedOptions().timeZone);
    const stepsFor = (topic: string, interval: number = fleet.interval): number =>
      stepsToCover(fleet.startups.seconds(parseTopic(topic).service), interval);
    return predictorBehaviour(context, createAuto(timeZone), stepsFor);
  });
}

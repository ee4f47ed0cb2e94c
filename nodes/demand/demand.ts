import { EdgetideError } from '../../lib/model/errors.ts';
import { toNumber } from '../../lib/model/fields.ts';
import { formatNumber } from '../../lib/model/units.ts';
import { quote } from '../../lib/model/validate.ts';
import type { Behaviour, Context } from '../common/define-node.ts';
import { nodeModule } from '../common/define-node.ts';
import { FIGURE_UNITS, NUMBERS, parseServiceName } from '../common/form-rules.ts';
import { filled, formChoice, formNumber } from '../common/settings.ts';
import type { Message } from '../common/topic.ts';

const LARGEST_FIGURE = 1e12;

function figureOf({ payload }: Message): number {
  const figure = toNumber(payload);
  if (figure >= 0 && figure <= LARGEST_FIGURE) return figure;
  const remedy = 'Send a number from 0 to 1e12 in msg.payload, or no message when there is no data.';
  throw new EdgetideError('invalid', `The figure is ${quote(payload)}.`, remedy);
}

function outsideDemand({ id, form, fleet, show }: Context): Behaviour {
  const name = parseServiceName(filled(form.service));
  const perSecond = formChoice(filled(form.unit) ?? 'level', FIGURE_UNITS, 'The kind of figure') === 'rate';
  const lifetime = formNumber(form.lifetime, NUMBERS.lifetime, 'A figure’s lifetime');
  const report = fleet.reportDemand(id, name);
  show('yellow', fleet.view.services.has(name) ? `${name} awaits a figure` : `no service ${name} yet`);

  return {
    onInput(message): undefined {
      if (message.replay) return;

      const value = figureOf(message);
      report(value, perSecond, lifetime);
      show('green', `${name} ${formatNumber(value)}${perSecond ? '/s' : ''}`);
    },
    onEvent(event): void {
      if (event.type === 'gap' && event.service === name && event.stale) show('yellow', `${name} stale, holding`);
    },
  };
}

export default nodeModule('edgetide-demand', outsideDemand);

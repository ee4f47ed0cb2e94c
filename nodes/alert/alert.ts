import type { NodeAPI } from 'node-red';
import { EdgetideError } from '../../lib/model/errors.ts';
import type { Alert } from '../../lib/model/problem.ts';
import { serveButton } from '../common/button.ts';
import { type Behaviour, type Context, defineNode } from '../common/define-node.ts';
import { filled } from '../common/settings.ts';
import { alertText, POSTS, summaryOf } from './message.ts';
import { formatFor, parseWebhookUrl } from './url.ts';
import { type PostFailure, postTo } from './webhook.ts';

const TYPE = 'edgetide-alert';
const REMEDY = 'Check the URL and the format in the node’s form.';

const WITHOUT_URL: Behaviour = {
  idle: 'set a webhook URL',
  onInput(): never {
    throw new EdgetideError('invalid', 'No webhook URL is set.', 'Paste one into the node’s form, and deploy.');
  },
};

function alertNode({ id, form, fleet, show, fail }: Context): Behaviour {
  if (filled(form.url) === undefined) return WITHOUT_URL;
  const url = parseWebhookUrl(String(form.url).trim());
  const format = formatFor(form.format, url);
  const title = String(filled(form.title) ?? 'Edgetide');
  const post = (alert: Alert): Promise<PostFailure | undefined> =>
    postTo(url, POSTS[format](alertText(alert, title), alert));
  let lastProblem: string | undefined;

  fleet.alertTo(id, async (alert) => {
    const { problem, waitMs } = (await post(alert)) ?? {};
    if (!problem) show('green', `sent: ${summaryOf(alert)}`);
    else if (problem === lastProblem) show('red', `${problem} It is tried again.`);
    else fail(new EdgetideError('unavailable', `${problem} It is tried again.`, REMEDY));
    lastProblem = problem;
    return { isSent: !problem, waitMs };
  });

  return {
    idle: `ready, as ${format}`,
    async onInput(): Promise<undefined> {
      const failure = await post({ began: [], ended: [] });
      if (failure) throw new EdgetideError('unavailable', failure.problem, REMEDY);
      show('green', 'test sent');
    },
  };
}

export default function register(RED: NodeAPI): void {
  defineNode(RED, TYPE, alertNode, { credentials: { url: { type: 'password' } } });
  serveButton(RED, 'alert', 'test');
}

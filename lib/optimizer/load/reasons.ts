import { figureText } from '../../model/profile.ts';
import { formatNumber, plural } from '../../model/units.ts';
import type { Cause, Followed, LoadQuestion } from './follow.ts';
import { allowedWaitMs } from './meter.ts';

function basisOf(cause: Cause, { load, terms, forecast = 0 }: LoadQuestion): string {
  const { inFlight, queued, rate, usualRate, learned } = load;
  const held = `${plural(inFlight, 'request')} in flight${queued > 0 ? `, ${queued} of them queued,` : ''}`;
  const each = `at ${formatNumber(learned.rate ?? 0)}/s each`;
  const { serviceMs = 0 } = learned;
  const isSlow = serviceMs > allowedWaitMs(terms, 0);
  const slow = `Answers take ${figureText('boot', serviceMs)}, but nothing shows that more instances would help`;
  const bases: Record<Cause, string> = {
    idle: 'The load',
    backlog: `A backlog of ${held} ${each}`,
    arrivals: `A rate of ${formatNumber(rate)}/s ${each}`,
    margin: `The last minute’s rate of ${formatNumber(usualRate)}/s ${each}`,
    'head-room':
      `With head-room for a start of ${figureText('boot', terms.startMs)}, ` +
      `${forecast > usualRate ? 'a forecast' : 'a rate'} of ${formatNumber(Math.max(forecast, usualRate))}/s ${each}`,
    cpu: `The CPU of ${plural(Number(formatNumber(load.cpu)), 'full instance')}`,
    unknown: `${isSlow ? slow : 'No request has had to wait'}, so a load of ${held}`,
    trial: `Answers are slow, and a trial of whether they wait inside the instances`,
  };
  return bases[cause];
}

/** Returns the sentences that explain a count, but for the service's own limits. */
export function describeFollowed(followed: Followed, question: LoadQuestion): string[] {
  const { cause, needed, useful, count, hold } = followed;
  const { ceiling } = question.load.learned;
  const sentences = [
    needed <= 1 && question.load.inFlight <= 1
      ? 'No request is waiting.'
      : `${basisOf(cause, question)} needs ${needed}.`,
  ];
  if (ceiling !== undefined)
    sentences.push(`More than ${ceiling} answered no more requests, so it stops there for now.`);
  else if (useful < needed) sentences.push(`Goes to ${useful} first, to see whether more instances help.`);
  if (hold !== undefined) sentences.push(`Keeps ${count} for ${Math.ceil(hold)} s more.`);
  return sentences;
}

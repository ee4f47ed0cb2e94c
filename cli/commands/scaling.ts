import type { Command } from 'commander';
import { parseCount } from '../../lib/model/decision.ts';
import { topicOf } from '../../lib/model/events.ts';
import { type Held, holdText } from '../../lib/model/hold.ts';
import { type ClientOptions, clientCommand, clientOf } from '../support/options.ts';
import { report } from '../support/output.ts';

export function countCommands(): Command[] {
  const scale = clientCommand('scale', 'set a service’s count of instances, until the flow next decides')
    .argument('<service>', 'the service’s name')
    .argument('<count>', 'how many instances')
    .option('--site <name>', 'for this site’s clients alone (default: over all sites)')
    .action(async (service: string, count: string, options: ClientOptions & { site?: string }) => {
      const decision = await clientOf(options).scale(service, parseCount(count), options.site);
      const { before, after, reason } = decision;
      report(options, decision, `${topicOf(decision)} goes from ${before} to ${after}. ${reason}`);
    });
  const pin = clientCommand('pin', 'hold a service at a count of instances, until it is resumed')
    .argument('<service>', 'the service’s name')
    .argument('<count>', 'how many instances, from replicas.min to replicas.max')
    .action(async (service: string, count: string, options: ClientOptions) => {
      reportHold(options, await clientOf(options).hold(service, { kind: 'pinned', count: parseCount(count) }));
    });
  return [scale, pin];
}

export function pauseCommands(): Command[] {
  const pause = clientCommand('pause', 'hold a service at the count that it has, until it is resumed')
    .argument('<service>', 'the service’s name')
    .action(async (service: string, options: ClientOptions) => {
      reportHold(options, await clientOf(options).hold(service, { kind: 'paused' }));
    });
  const resume = clientCommand('resume', 'let a pinned or paused service scale automatically again')
    .argument('<service>', 'the service’s name')
    .action(async (service: string, options: ClientOptions) => {
      reportHold(options, await clientOf(options).resume(service));
    });
  return [pause, resume];
}

function reportHold(options: ClientOptions, held: Held): void {
  const { service, desired, hold } = held;
  const asleep = hold?.count === 0 ? ' No lookup wakes it.' : '';
  const state = hold
    ? `is ${holdText(hold)} until \`edgetide resume ${service}\``
    : `scales automatically, from ${desired}`;
  report(options, held, `${service} ${state}.${asleep}`);
}

import type { CoreV1Event, V1ContainerState, V1Pod, V1PodCondition } from '@kubernetes/client-node';
import { EdgetideError } from '../../../lib/model/errors.ts';
import { exitedWith } from '../shared.ts';
import { CONTAINER } from './manifests.ts';
import type { PodEntry } from './pod-cache.ts';

const PULL_FAULTS = /^(ErrImage|ImagePull|InvalidImageName|ImageInspect|RegistryUnavailable|SignatureValidation)/;
const MS_IN: Record<string, number> = { h: 3_600_000, m: 60_000, s: 1000, ms: 1 };

/** A cluster may add containers of its own to a Pod. */
function stateOf({ status }: V1Pod): V1ContainerState {
  return status?.containerStatuses?.find(({ name }) => name === CONTAINER)?.state ?? {};
}

function conditionOf({ status }: V1Pod, wanted: string): V1PodCondition | undefined {
  return status?.conditions?.find(({ type }) => type === wanted);
}

function clause(message: string | undefined): string {
  return (message ?? 'no reason was given').replace(/[.\s]+$/, '');
}

/** Returns how the Pod ended, in words that follow "It". Returns undefined while it runs or may still start. */
export function endingOf(entry: PodEntry | undefined): string | undefined {
  if (!entry) return 'was deleted from the cluster';
  const { pod, isDeleted } = entry;
  const { phase, reason, message } = pod.status ?? {};
  const { terminated } = stateOf(pod);
  const isLeaving = isDeleted || pod.metadata?.deletionTimestamp !== undefined;
  if (!isLeaving && !terminated && phase !== 'Failed' && phase !== 'Succeeded') return undefined;

  const disruption = conditionOf(pod, 'DisruptionTarget');
  if (reason === 'Evicted') return `was evicted: ${clause(message)}`;
  if (disruption?.status === 'True') return `was evicted: ${clause(disruption.message ?? disruption.reason)}`;
  if (isLeaving) return 'was deleted from the cluster';
  if (reason || !terminated) return `was given up by its node: ${clause(message ?? reason)}`;
  if (terminated.reason === 'OOMKilled') return 'ran out of memory';
  if (terminated.reason === 'StartError') return `could not be started: ${clause(terminated.message)}`;
  return exitedWith(terminated.exitCode, pod.spec?.containers[0]?.resources?.limits?.memory !== undefined);
}

export function isUp(pod: V1Pod): boolean {
  return stateOf(pod).running !== undefined && pod.status?.podIP !== undefined;
}

/** Returns why a Pod will not start. Kubernetes would go on trying, but the fleet has other hosts. */
export function obstacleIn(pod: V1Pod): EdgetideError | undefined {
  const scheduled = conditionOf(pod, 'PodScheduled');
  // If a node is nominated, the scheduler is making room there.
  if (scheduled?.reason === 'Unschedulable' && !pod.status?.nominatedNodeName) {
    const cause = clause(scheduled.message?.split(/ (?:no new claims|preemption:)/)[0]);
    const remedy = 'Ask for fewer resources, or make room in the cluster.';
    return new EdgetideError('unavailable', `No node can take it: ${cause}.`, remedy);
  }
  const { reason = '', message = reason } = stateOf(pod).waiting ?? {};
  if (PULL_FAULTS.test(reason)) {
    const problem = `Cannot pull ${pod.spec?.containers[0]?.image}: ${clause(message)}.`;
    const remedy = 'Check the image’s name and login, and that the cluster’s nodes can reach its registry.';
    return new EdgetideError('unavailable', problem, remedy);
  }
  if (!reason.endsWith('Error')) return undefined;
  const remedy = 'Check the build’s image, command, files and resources.';
  return new EdgetideError('invalid', `Kubernetes cannot start it: ${clause(message)}.`, remedy);
}

/** A node tells only in events that it lacks a RuntimeClass's handler, or that its network has failed. */
export function obstacleAmong(events: readonly CoreV1Event[]): EdgetideError | undefined {
  const failure = events.find(({ reason }) => reason === 'FailedCreatePodSandBox');
  const remedy = 'Check that the node has the RuntimeClass’s handler, and that its network works.';
  return failure && new EdgetideError('unavailable', `Its node cannot make a Pod: ${clause(failure.message)}.`, remedy);
}

/** Returns undefined if the node has begun no pull, and 0 until it says how long the pull took. */
export function pullMsIn(events: readonly CoreV1Event[]): number | undefined {
  if (!events.some(({ reason }) => reason === 'Pulling')) return undefined;
  const told = events.find(({ reason }) => reason === 'Pulled')?.message ?? '';
  const duration = /\((\S+) including waiting\)/.exec(told)?.[1] ?? '';
  const parts = [...duration.matchAll(/([\d.]+)(ms|h|m|s)/g)];
  return parts.reduce((sum, [, count, unit = '']) => sum + Number(count) * (MS_IN[unit] ?? 0), 0);
}

export function whyStillPending(pod: V1Pod | undefined, events: readonly CoreV1Event[]): string {
  const warning = events.findLast(({ type }) => type === 'Warning');
  if (warning) return clause(warning.message);
  if (pullMsIn(events) === 0) return 'its image is still being pulled';
  return pod?.spec?.nodeName ? `the node ${pod.spec.nodeName} has not started it` : 'no scheduler has placed it';
}

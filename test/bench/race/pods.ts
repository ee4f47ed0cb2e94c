import { median } from 'simple-statistics';
import type { Lifetime } from './lifetimes.ts';

/** A Pod, as one event of a watch shows it. */
export interface PodSighting {
  time: number;
  name: string;
  stage: 'starting' | 'ready' | 'ending' | 'gone';
  address?: string;
  container?: string;
}

interface WatchEvent {
  type: string;
  object: {
    metadata: { name: string; deletionTimestamp?: string };
    status: {
      podIP?: string;
      conditions?: { type: string; status: string }[];
      containerStatuses?: { containerID?: string }[];
    };
  };
}

export function sightingOf({ type, object: { metadata, status } }: WatchEvent, time: number): PodSighting {
  const isReady = status.podIP && status.conditions?.some((each) => each.type === 'Ready' && each.status === 'True');
  const stage = type === 'DELETED' ? 'gone' : metadata.deletionTimestamp ? 'ending' : isReady ? 'ready' : 'starting';
  const container = status.containerStatuses?.[0]?.containerID?.replace('containerd://', '');
  return { time, name: metadata.name, stage, address: status.podIP, container };
}

/** The medians from a Pod's making until it is ready, and from its deletion until its process has ended. */
export function podTimes(sightings: PodSighting[], lifetimes: Lifetime[]): { startMs: number; stopMs: number } {
  const pods = [...Map.groupBy(sightings, ({ name }) => name).values()];
  const first = (pod: PodSighting[], stage: PodSighting['stage']): number =>
    Number(pod.find((each) => each.stage === stage)?.time);
  const endOf = (pod: PodSighting[]): number =>
    Number(lifetimes.find(({ id }) => pod.some(({ container }) => container === id))?.to);
  const medianOf = (spans: number[]): number =>
    spans.some(Number.isFinite) ? median(spans.filter(Number.isFinite)) : 0;
  return {
    startMs: medianOf(pods.map((pod) => first(pod, 'ready') - first(pod, 'starting'))),
    stopMs: medianOf(pods.map((pod) => endOf(pod) - first(pod, 'ending'))),
  };
}

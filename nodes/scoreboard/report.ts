import { isDeepStrictEqual } from 'node:util';
import type { Standing } from '../../lib/model/comparison.ts';
import { parseTopic } from '../../lib/model/events.ts';
import { formatNumber } from '../../lib/model/units.ts';
import type { Message } from '../common/topic.ts';
import type { Board } from './boards.ts';

const percent = (share: number): string => `${formatNumber(share * 100)}%`;

function describe({ predictor, error, unserved, instanceHours, missed }: Standing, place: number): string {
  const figures = [
    unserved !== null && `${percent(unserved)} unserved`,
    instanceHours !== null && `${formatNumber(instanceHours)} instance hours`,
    `${percent(error)} error`,
    missed > 0 && `${missed} missed`,
  ];
  return `${place + 1}. ${predictor}: ${figures.filter(Boolean).join(', ')}`;
}

export function rankingMessage({ topic, replay, scores }: Board, ranking: Standing[]): Message {
  const payload = ranking.map((standing, place) => ({ rank: place + 1, ...standing }));
  const summary = ranking.map(describe).join('\n');
  return { topic, ...parseTopic(topic), payload, summary, intervals: scores.intervals, ...(replay ? { replay } : {}) };
}

export function leaderText({ topic, replay, scores }: Board, [leader, second]: Standing[]): string {
  const subject = replay ? 'replay' : topic;
  if (!leader || scores.intervals === 0) return `${subject}: no interval scored`;
  const { predictor, unserved, error } = leader;
  const figure = unserved === null ? `${percent(error)} error; no capacity set` : `${percent(unserved)} unserved`;
  const isTied = second !== undefined && isDeepStrictEqual({ ...second, predictor }, leader);
  return `${subject}: ${predictor} ${isTied ? `ties with ${second.predictor}` : 'leads'}, ${figure}`;
}

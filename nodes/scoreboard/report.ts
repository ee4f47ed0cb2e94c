import type { Standing } from '../../backtest/scoreboard/ranking.ts';
import { parseTopic } from '../../model/events.ts';
import { formatNumber } from '../../model/units.ts';
import type { Message } from '../common/define-node.ts';
import type { Board } from './boards.ts';

const percent = (share: number): string => `${formatNumber(share * 100)}%`;

export function rankingMessage({ topic, replay, scores }: Board, ranking: Standing[]): Message {
  const payload = ranking.map((standing, place) => ({ rank: place + 1, ...standing }));
  return { topic, ...parseTopic(topic), payload, intervals: scores.intervals, ...(replay ? { replay } : {}) };
}

export function leaderText({ topic, replay, scores }: Board, [leader]: Standing[]): string {
  const subject = replay ? 'replay' : topic;
  if (!leader || scores.intervals === 0) return `${subject}: no interval scored`;
  const { predictor, unserved, error } = leader;
  const figure = unserved === null ? `${percent(error)} error; no capacity set` : `${percent(unserved)} unserved`;
  return `${subject}: ${predictor} leads, ${figure}`;
}

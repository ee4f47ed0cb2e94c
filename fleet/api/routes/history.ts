import { z } from 'zod';
import {
  boardSchema,
  comparisonsSchema,
  parseReplayRequest,
  replayerSchema,
  replayRequestSchema,
} from '../../../lib/model/comparison.ts';
import { deletedServiceSchema } from '../../../lib/model/deleted-service.ts';
import { DEFAULT_RANGE_INTERVALS, rangeAsked } from '../../../lib/model/range.ts';
import { responseSeriesSchema } from '../../../lib/model/response-series.ts';
import { MOST_POINTS, seriesSchema } from '../../../lib/model/series.ts';
import { timelineSchema } from '../../../lib/model/timeline.ts';
import { deletedServices, historyAt } from '../deleted-services.ts';
import { requestsSeen } from '../requests-seen.ts';
import { flagParameter, type Route, route, wholeParameter } from '../route.ts';
import { readResponses, readSeries, readTimeline } from '../timelines.ts';
import { siteParameter } from './sites.ts';

const LATEST_TIME = 1e14;
/** From an interval's start. Its count is gathered from the hosts and name servers after its end. */
const COUNTED_WITHIN_INTERVALS = 1.5;

const rangeSchema = z.object({
  site: siteParameter,
  from: wholeParameter(0, LATEST_TIME).optional().describe('In Unix milliseconds'),
  to: wholeParameter(0, LATEST_TIME).optional().describe('In Unix milliseconds; now if left out'),
  last: wholeParameter(1, LATEST_TIME)
    .optional()
    .describe(`In place of from: the range’s seconds; ${DEFAULT_RANGE_INTERVALS} intervals if both are left out`),
});

const pointsSchema = rangeSchema.extend({
  points: wholeParameter(2, MOST_POINTS).default(500).describe('At most this many'),
});

/** Only the leader has all of the history, and runs the boards. */
export const HISTORY_ROUTES: Route[] = [
  route({
    id: 'getSeries',
    summary: 'A service’s demand, forecast and capacity over a range of time',
    details: ['Each list is a column. A range is at most 366 days long.'],
    query: pointsSchema,
    answer: seriesSchema,
    async handle({ state, name, query }) {
      const { interval, store } = state;
      const subject = historyAt(state, name, query.site);
      const now = state.clock.now();
      const range = rangeAsked(query, interval, now);
      const series = await readSeries(store.cycles, subject, range, { interval, points: query.points });
      return { ...series, awaitedFrom: now - Math.round(interval * 1000 * COUNTED_WITHIN_INTERVALS) };
    },
  }),
  route({
    id: 'getResponses',
    summary: 'A service’s response times and errors over a range of time',
    details: [
      'Only forwarded hosts see requests, and only of HTTP. `site` is that of the hosts. A percentile is estimated within',
      'its bucket of `edgetide_response_duration_seconds`, and is at most 60 s. A range is at most 366 days long.',
    ],
    query: pointsSchema,
    answer: responseSeriesSchema,
    async handle({ state, name, query }) {
      const { interval, store } = state;
      const subject = historyAt(state, name, query.site);
      const range = rangeAsked(query, interval, state.clock.now());
      const series = await readResponses(store.responses, subject, range, { interval, points: query.points });
      const service = state.catalogue.services.get(name)?.service;
      const stated = service?.responseTime && service.responseTime * 1000;
      return { ...series, seen: service && requestsSeen(state, service), stated };
    },
  }),
  route({
    id: 'getTimeline',
    summary: 'What a service’s instances did over a range of time, and the decisions behind it',
    details: [
      'A span is one stage of one instance, and an action is one start or stop with its cause. A decision’s `outcome`',
      'is the same in every range. A range is at most 366 days long.',
    ],
    query: rangeSchema.extend({ all: flagParameter('Also the decisions that left the count as it was') }),
    answer: timelineSchema,
    handle({ state, name, query }) {
      const now = state.clock.now();
      const subject = historyAt(state, name, query.site);
      const source = { store: state.store.cycles, current: state.instances.currentSpans(name, subject.site), now };
      return readTimeline(source, subject, rangeAsked(query, state.interval, now), query.all ? 'all' : 'changes');
    },
  }),
  route({
    id: 'listDeletedServices',
    summary: 'The deleted services whose history stays, by name',
    details: [
      'The routes for history, series, responses and timeline answer for these too, until the retention has passed.',
    ],
    answer: z.object({ services: z.array(deletedServiceSchema) }),
    handle: ({ state }) => ({ services: deletedServices(state) }),
  }),
  route({
    id: 'listBoards',
    summary: 'The boards of the scoreboard nodes that run, and the replay nodes',
    details: ['The answer has up to 1,000 boards, and the progress of each replay.'],
    answer: comparisonsSchema,
    handle: ({ comparisons }) => comparisons.view(),
  }),
  route({
    id: 'getBoard',
    summary: 'A board’s ranking, and demand beside each forecast',
    details: [
      'The chart’s `latest` and `whole` each hold up to 240 points of `[time, demand, ...forecasts]`. The forecasts',
      'are in the order of `predictors`.',
    ],
    answer: boardSchema,
    handle: ({ comparisons, name }) => comparisons.board(name),
  }),
  route({
    id: 'startReplay',
    summary: 'Start a replay node; it changes nothing that is live',
    details: ['The `content` of a `trace` is the file in Base64, and the file may have up to 3 MiB.'],
    body: replayRequestSchema,
    answer: replayerSchema,
    async handle({ comparisons, name, body }) {
      const replayer = comparisons.replayer(name);
      await replayer.start(parseReplayRequest(body));
      return replayer.view();
    },
  }),
  route({
    id: 'stopReplay',
    summary: 'Stop a replay node, if it is playing',
    answer: replayerSchema,
    handle({ comparisons, name }) {
      const replayer = comparisons.replayer(name);
      replayer.stop();
      return replayer.view();
    },
  }),
].map((each) => ({ ...each, answeredBy: 'elected' }));

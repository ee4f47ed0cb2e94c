// Each dashboard page's time from navigation to its first figures, in a large fleet, beside the last release.
//
// The fleet is that of fleet-size.ts, at work, with an EMA and a scoreboard. Its store begins with a day of every
// service's history. Chromium, the orchestrator and the simulated agents share the machine's cores. Each visit is a new
// tab of one browser profile, so the dashboard's files are cached, as they are after a user's first visit. That first
// visit is measured once, by itself.

import { setTimeout as sleep } from 'node:timers/promises';
import type { BrowserContext } from 'playwright-core';
import { median } from 'simple-statistics';
import type { Status } from '../../lib/model/api-wire.ts';
import { launchBrowser } from '../support/chromium.ts';
import type { BenchOptions, Comparison } from './comparison.ts';
import { addPages, storeADay } from './dashboard/data-dir.ts';
import { releasedVersion, THIS_VERSION, type Version } from './fleet-size/catalogue.ts';
import { INTERVAL, inFleet, type SimulatedFleet } from './fleet-size/simulated-fleet.ts';
import { nameOf, type Size } from './fleet-size/size.ts';
import { alternate } from './support/alternate.ts';
import { noteVersion } from './support/versions.ts';

const SIZE: Size = { services: 1000, hosts: 200, each: 5 };
const TARGET_MS = 1000;
const PATIENCE_MS = 60_000;

interface View {
  path: string;
  /** A selector for what the page is opened to see. */
  figures: string;
  /** Set if the last release lacks the page. */
  isNew?: boolean;
}

const OVERVIEW: View = { path: 'overview', figures: '.uplot' };
const VIEWS: Record<string, View> = {
  Overview: OVERVIEW,
  'Overview of a day': { ...OVERVIEW, path: 'overview?range=24+h' },
  Fleet: { path: 'fleet', figures: '.et-spark', isNew: true },
  Cycles: { path: 'cycles', figures: '.et-bar' },
  Hosts: { path: 'hosts', figures: '.et-meter' },
  Services: { path: 'services', figures: '.et-rows .et-badge' },
  Predictors: { path: 'predictors', figures: '.et-ranking tbody tr' },
};
const FIRST_VISIT = 'Overview, with an empty cache';

/** In milliseconds from the navigation's start, by the page's own clock. */
interface Visit {
  /** When the dashboard's frame had made the widget that holds our panel. */
  frame: number;
  figures: number;
}

function watcherOf(figures: string): string {
  return `window.visit = new Promise((resolve) => {
    let frame;
    new MutationObserver((_, observer) => {
      if (document.querySelector('.nrdb-ui-template')) frame ??= performance.now();
      if (!document.querySelector(${JSON.stringify(figures)})) return;
      observer.disconnect();
      requestAnimationFrame(() => setTimeout(() => resolve({ frame, figures: performance.now() })));
    }).observe(document, { childList: true, subtree: true });
  })`;
}

async function visit(profile: BrowserContext, dashboard: URL, { path, figures }: View): Promise<Visit> {
  const page = await profile.newPage();
  try {
    await page.addInitScript(watcherOf(figures));
    await page.goto(new URL(path, dashboard).href, { waitUntil: 'commit', timeout: PATIENCE_MS });
    const never = sleep(PATIENCE_MS, undefined, { ref: false });
    const times = await Promise.race([page.evaluate<Visit>('window.visit'), never]);
    if (!times) throw new Error(`${path} showed no figures within ${PATIENCE_MS / 1000} s.`);
    return times;
  } finally {
    await page.close();
  }
}

/** Bursts alone bring the fleet to its size while the predictor still reads the history, so this asks for forecasts. */
function isAtWork({ services }: Status): boolean {
  const isForecast = services.every(({ decision }) => typeof decision?.forecast === 'number');
  return isForecast && services.flatMap(({ instances }) => instances).length >= SIZE.services * SIZE.each * 0.9;
}

async function untilAtWork(fleet: SimulatedFleet): Promise<void> {
  const client = await fleet.client;
  for (const deadline = Date.now() + 3 * PATIENCE_MS; fleet.isRunning && Date.now() < deadline; ) {
    await sleep(INTERVAL * 1000);
    // On a busy machine, an orchestrator that starts thousands of instances may answer too late.
    if (await client.status().then(isAtWork, () => false)) return;
  }
  throw new Error('The fleet did not reach its size, with a forecast for every service.');
}

function visitAll(version: Version, views: [string, View][], rounds: number): Promise<Record<string, Visit[]>> {
  async function work(fleet: SimulatedFleet): Promise<Record<string, Visit[]>> {
    await untilAtWork(fleet);
    const dashboard = new URL('dashboard/', await fleet.editorUrl);
    const browser = await launchBrowser();
    try {
      noteVersion('Chromium', browser.version());
      const profile = await browser.newContext({ viewport: { width: 1400, height: 900 } });
      const first = await visit(profile, dashboard, OVERVIEW);
      const visits = views.map(([name, view]) => [name, () => visit(profile, dashboard, view)]);
      return {
        ...(await alternate<Record<string, Visit>>(Object.fromEntries(visits), rounds)),
        [FIRST_VISIT]: [first],
      };
    } finally {
      await browser.close();
    }
  }
  return inFleet(SIZE, work, version, (dataDir) => {
    storeADay(dataDir, version);
    addPages(dataDir, version);
  });
}

export async function run({ rounds = 5 }: BenchOptions): Promise<Comparison[]> {
  const views = Object.entries(VIEWS);
  const ours = await visitAll(THIS_VERSION, views, rounds);
  const older = views.filter(([, { isNew }]) => !isNew);
  const released = await visitAll(await releasedVersion(), older, rounds);
  return Object.entries(ours).map(([name, visits]) => {
    const samplesOf = (some: Visit[]): number[] => some.map(({ figures }) => figures);
    const frameMs = Math.round(median(visits.map(({ frame }) => frame)));
    const peer = released[name];
    return {
      measure: `${name}: from navigation to first figures`,
      unit: 'ms',
      ours: { name: nameOf(SIZE), samples: samplesOf(visits) },
      peers: peer ? [{ name: 'the last release', samples: samplesOf(peer) }] : [],
      atMost: TARGET_MS,
      findings: [`The dashboard’s frame took ${frameMs} ms of ours, before any panel could load.`],
    };
  });
}

import { realpathSync, statSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { messageOf } from '../../lib/model/errors.ts';
import { parseOrNothing } from '../../lib/support/parse-json.ts';
import { readPrivateText, writePrivateText } from '../../lib/support/private-text.ts';
import type { Form } from '../../nodes/common/settings.ts';
import { mergeDashboard } from './dashboard-merge.ts';
import { example, readFlow } from './flows.ts';
import { backupOf, isFlows, textOf } from './node-red-files.ts';

const VERSION = 1;
const OWNER_MAY_WRITE = 0o200;
/** The dashboard of flow files that have no record. It must never change. */
const UNRECORDED = join(import.meta.dirname, 'unrecorded-dashboard.json');

/** The record holds the dashboard that the flow file last followed, which tells the owner's changes from the package's. */
function recordOf(flowFile: string): string {
  return join(dirname(flowFile), `.${basename(flowFile)}.shipped`);
}

function readRecord(path: string): Form[] | undefined {
  const text = readPrivateText(path);
  if (text === undefined) return undefined;
  const { version, nodes } = Object(parseOrNothing(text));
  if (version === VERSION && isFlows(nodes)) return nodes;
  throw new Error(`${path} is damaged, or is from a newer Edgetide. Restore it from a backup, or delete it.`);
}

function upgrade(flowFile: string, shipped: Form[]): void {
  const record = recordOf(flowFile);
  const recorded = readRecord(record);
  if (isDeepStrictEqual(recorded, shipped)) return;
  const text = textOf(flowFile) ?? '';
  const flows = JSON.parse(text);
  const merged = mergeDashboard(flows, recorded ?? readFlow(UNRECORDED), shipped);
  if (!isDeepStrictEqual(merged, flows)) {
    // A rename would replace the file whatever its mode.
    if (!(statSync(flowFile).mode & OWNER_MAY_WRITE))
      throw new Error(`${flowFile} is read-only. Make it writable for one start.`);
    writePrivateText(backupOf(flowFile), text);
    writePrivateText(realpathSync(flowFile), JSON.stringify(merged, null, 2));
  }
  // The record comes last. If a crash comes before it, the next start finds the pages changed, and leaves them.
  writePrivateText(record, JSON.stringify({ version: VERSION, nodes: shipped }));
}

/** Brings the shipped pages in an intact flow file up to date. Returns a warning if it cannot, since the old pages work. */
export function upgradeDashboard(flowFile: string, shipped: Form[] = example('dashboard')): string[] {
  try {
    upgrade(flowFile, shipped);
    return [];
  } catch (error) {
    return [`The dashboard’s pages could not be brought up to date. ${messageOf(error)}`];
  }
}
